package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"

	"golang.org/x/term"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/idlist"
	"github.com/firn-id/firn/cmd/firn/internal/repeats"
)

const defaultLimit = 100

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "Find duplicates in lists of IDs, offline",
		ArgsUsage: "[FILE...]",
		Description: `Searches all the files as one list; - or no file means stdin. A file holds one ID a line, a
CSV or TSV table, or firn's JSON. Exits 1 if an ID is repeated, and says where it stood.

Examples:
  firn verify node1.txt node2.txt
  firn verify --column order_id orders.csv
  firn next --count 100000 | firn verify`,
		Flags: append(flags.Layout(), columnFlag(),
			cli.ValueFlag("limit", fmt.Sprint(defaultLimit), "list at most `N` duplicates, or all"),
			cli.SwitchFlag("json", "print the result as JSON")),
		Action: verify,
	}
}

func verify(c *cli.Context) error {
	layout, column := flags.ReadLayout(c), readColumn(c)
	limit := cli.Read(c, "limit", defaultLimit, parseLimit)
	if c.Err() != nil {
		return c.Err()
	}
	paths := c.Args().Slice()
	if len(paths) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return cli.Usagef("verify needs IDs, in files or piped in: firn verify ids.txt")
	} else if len(paths) == 0 {
		paths = []string{"-"}
	}
	result, err := search(c, paths, column, repeats.Limits{Duplicates: limit, Places: max(limit, defaultLimit)})
	if err != nil {
		return err
	}
	write := writeVerdictText
	if c.Bool("json") {
		write = writeVerdictJSON
	}
	return cmp.Or(write(os.Stdout, layout, result), failureOf(result))
}

func parseLimit(text string) (int, error) {
	if text == "all" {
		return math.MaxInt, nil
	}
	limit, err := cli.ParseNumber[int](text)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%.40q is not a limit: want a number from 0, or all", text)
	}
	return limit, nil
}

func search(c *cli.Context, paths []string, column idlist.Column, limits repeats.Limits) (repeats.Result, error) {
	totalBytes, err := measure(paths)
	if err != nil {
		return repeats.Result{}, err
	}
	// By default garbage may grow as large as the log. Collecting is cheap: the log has few pointers.
	defer debug.SetGCPercent(debug.SetGCPercent(15))
	s := scan{bar: cli.NewProgressBar(), totalBytes: totalBytes}
	defer s.bar.Erase()
	options := idlist.Options{Column: column, Note: func(message string) {
		s.bar.Erase()
		cli.Note(message)
	}}
	for _, path := range paths {
		if err := s.add(path, options); err != nil {
			return repeats.Result{}, err
		}
	}
	label := "searching " + cli.Counted(s.log.Len(), "ID")
	return s.log.Search(limits, func(fraction float64) { s.bar.Show(label, fraction) }), nil
}

// measure returns the inputs' size, or -1 if one is a pipe. It refuses what would spoil a long
// search before it starts: a missing file, or one given twice, whose every ID would seem repeated.
func measure(paths []string) (totalBytes int64, err error) {
	var files []os.FileInfo
	for _, path := range paths {
		file, err := os.Stat(path)
		if path == "-" {
			file, err = os.Stdin.Stat()
		}
		if err != nil {
			return 0, fmt.Errorf("cannot read %s: %w", path, cmp.Or(errors.Unwrap(err), err))
		} else if file.IsDir() {
			return 0, fmt.Errorf("%s is a folder: name the files in it", path)
		}
		for i, earlier := range files {
			if os.SameFile(earlier, file) {
				return 0, cli.Usagef("%s and %s are the same file, so each of its IDs would seem repeated: give it once", paths[i], path)
			}
		}
		files = append(files, file)
		if totalBytes < 0 || !file.Mode().IsRegular() {
			totalBytes = -1
		} else {
			totalBytes += file.Size()
		}
	}
	return totalBytes, nil
}

// scan reads the inputs into a log, and shows how far it is.
type scan struct {
	log                   repeats.Log
	bar                   *cli.ProgressBar
	in                    io.Reader
	readBytes, totalBytes int64
}

func (s *scan) add(path string, options idlist.Options) error {
	name := "stdin"
	s.in = os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		name, s.in = path, file
	}
	s.log.StartFile(name)
	for entry, err := range idlist.ReadSaved(name, s, options) {
		if err != nil {
			return err
		}
		s.log.Add(entry.ID, entry.Line)
	}
	return nil
}

func (s *scan) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	s.readBytes += int64(n)
	s.bar.Show("read "+cli.Counted(s.log.Len(), "ID"), float64(s.readBytes+1)/float64(s.totalBytes))
	return n, err
}
