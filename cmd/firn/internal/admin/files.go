package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// CheckExportPath refuses a path where an export would replace the SQLite store, or any file that
// is not empty and not an export.
func CheckExportPath(path, sqlitePath string) error {
	const start = `{"firnExport":`
	info, err := os.Stat(path)
	if path == "-" || err != nil {
		return nil
	}
	if store, err := os.Stat(sqlitePath); err == nil && os.SameFile(info, store) {
		return errors.New("that file is the store itself: give another name for the export")
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		if head, _ := io.ReadAll(io.LimitReader(file, int64(len(start)))); string(head) == start {
			return nil
		}
	}
	return errors.New("that file exists and is no export: give another name, or delete it first")
}

// writeAtomically gives a file its name only once it is complete and durable. A pipe or a device is
// written to as it is.
func writeAtomically(ctx context.Context, path string, write func(context.Context, io.Writer) error) error {
	if path == "-" {
		return write(ctx, os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		out, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(ctx, out), out.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM) // so that the draft is removed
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
		_ = folder.Sync() // some systems cannot sync a folder
		_ = folder.Close()
	}
	return nil
}

// readExport gives read a file that it can go through twice. Stdin or a pipe is first copied to a
// temporary file that only this user can read.
func readExport(path string, read func(*os.File) error) (err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return fmt.Errorf("cannot read the export: %w", err)
		}
		defer in.Close()
		if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
			return read(in)
		}
	}
	spool, err := os.CreateTemp("", "firn-import-*")
	if err != nil {
		return fmt.Errorf("cannot read the export: %w; set TMPDIR to a folder with room for it", err)
	}
	if os.Remove(spool.Name()) != nil { // removed while open if possible, so that a kill leaves nothing
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	if _, err := io.Copy(spool, in); err != nil {
		return fmt.Errorf("cannot read the export: %w", err)
	}
	return read(spool)
}
