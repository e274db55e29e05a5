package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
)

func storeExportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "Write everything in the stores to a file, as a backup",
		ArgsUsage: "FILE",
		Description: `Nodes may be running. The file has the secret keys of the code spaces, so only its owner may read it.
A FILE of - is stdout.

Examples:
  firn store export firn.export
  firn store export - --zk zk1:2181 | gzip > firn.export.gz`,
		Flags:  storeFlags(),
		Action: exportStores,
	}
}

func (r *flagReader) exportPath() string {
	if r.NArg() != 1 || r.Args().First() == "" {
		r.refuse(fmt.Errorf("store %s takes one file, or -, as in: firn store %[1]s firn.export", r.Command.Name))
	}
	if strings.Contains(r.Args().First(), "://") { // which may hold a password, and so is not shown
		r.refuse(fmt.Errorf("store %s takes a file, and not a URL: name the store with --db, or use firn store move", r.Command.Name))
	}
	return r.Args().First()
}

// isOtherFile reports whether a path has a file with something in it that is no export.
func isOtherFile(path string) bool {
	const start = `{"firnExport":`
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(start))))
	return string(head) != start
}

func exportStores(c *cli.Context) error {
	flags := flagReader{Context: c}
	path := flags.exportPath()
	if isSameFile(path, flags.store().db.sqlitePath) {
		flags.refuse(errors.New("that file is the store itself: give another name for the export"))
	} else if isOtherFile(path) {
		flags.refuse(errors.New("that file exists and is no export: give another name, or delete it first"))
	}
	return administer(&flags, storeChoice.openExisting, func(stores *cluster.Stores) error {
		var report cluster.CopyReport
		err := writeWhole(c, path, func(ctx context.Context, out io.Writer) (err error) {
			bar := newProgressBar()
			defer bar.erase()
			report, err = stores.Export(ctx, out, cluster.CopyConfig{OnProgress: bar.showRows})
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot export: %w", err)
		}
		printNote(c, fmt.Sprintf("exported %s from %s", describeCopy(report), listStores(report)))
		return nil
	})
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// writeWhole gives a file its name only once it is complete and durable. A pipe or a device is
// written to as it is.
func writeWhole(c *cli.Context, path string, write func(context.Context, io.Writer) error) error {
	if path == "-" {
		return write(c.Context, c.App.Writer)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		out, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(c.Context, out), out.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}

	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM) // so that the draft is removed
	defer stop()
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial") // with mode 0600
	if err != nil {
		return fmt.Errorf("cannot create a file in %s: %w", filepath.Dir(path), cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(write(ctx, draft), draft.Sync(), draft.Close()); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // not every system can
		_ = folder.Close()
	}
	return nil
}
