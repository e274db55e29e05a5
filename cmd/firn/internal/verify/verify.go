// Package verify reads lists of IDs, and finds those that occur more than once and where they stood.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/pkg/snowflake"
)

// Files searches the files as one list, and shows its progress. The path - is stdin.
func Files(paths []string, selector column.Selector, limits Limits) (Result, error) {
	totalBytes, err := measure(paths)
	if err != nil {
		return Result{}, err
	}
	// By default garbage may grow as large as the log. Collecting is cheap: the log has few pointers.
	defer debug.SetGCPercent(debug.SetGCPercent(15))
	s := scan{bar: cli.NewProgressBar(), totalBytes: totalBytes}
	defer s.bar.Erase()
	options := column.Options{Column: selector, Note: func(message string) {
		s.bar.Erase()
		cli.Note(message)
	}}
	for _, path := range paths {
		if err := s.add(path, options); err != nil {
			return Result{}, err
		}
	}
	label := "searching " + cli.Counted(s.log.count, "ID")
	return s.log.search(limits, func(fraction float64) { s.bar.Show(label, fraction) }), nil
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
	log                   idLog
	bar                   *cli.ProgressBar
	in                    io.Reader
	readBytes, totalBytes int64
}

func (s *scan) add(path string, options column.Options) error {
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
	s.log.startFile(name)
	return ReadIDs(name, s, options, func(id snowflake.ID, line int64) error {
		s.log.add(id, line)
		return nil
	})
}

func (s *scan) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	s.readBytes += int64(n)
	s.bar.Show("read "+cli.Counted(s.log.count, "ID"), float64(s.readBytes+1)/float64(s.totalBytes))
	return n, err
}
