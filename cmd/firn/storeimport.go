package main

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator/cluster"
)

const recoverAdvice = "start the nodes on it, then see `firn store recover`"

func storeImportCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "Fill an empty store from an export, and leave it fenced",
		ArgsUsage: "FILE",
		Description: `The store may be of any kind. A backup is behind, so start the nodes afterwards, and then run
firn store recover. If the import is interrupted, run it again. A FILE of - is stdin.

Examples:
  firn store import firn.export --db postgres://firn@db/firn
  gunzip < firn.export.gz | firn store import - --zk zk1:2181`,
		Flags:  storeFlags(),
		Action: importStores,
	}
}

func importStores(c *cli.Context) error {
	flags := flagReader{Context: c}
	path := flags.exportPath()
	if flags.store(); flags.err != nil {
		return flags.err
	}
	file, closeFile, err := openRereadable(path)
	if err != nil {
		return fmt.Errorf("cannot read the export: %w", err)
	}
	defer closeFile()
	bar := newProgressBar()
	config := cluster.CopyConfig{OnProgress: bar.showRows}
	// This comes before the stores are opened, which creates an embedded one.
	backup, err := cluster.ReadBackup(file, config)
	if bar.erase(); err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	return administer(&flags, storeChoice.open, func(stores *cluster.Stores) error {
		report, err := stores.Import(c.Context, backup, config)
		switch bar.erase(); {
		case err != nil:
			return err
		case report.AlreadyDone:
			printNote(c, "nothing was changed, as this export was imported already into "+listStores(report))
		default:
			printNote(c, fmt.Sprintf("imported %s into %s", describeCopy(report), listStores(report)))
		}
		if report.Fenced {
			printNote(c, "the store is fenced, as a backup is behind; "+recoverAdvice)
		}
		return nil
	})
}

// openRereadable opens a file, or spools stdin or a pipe to a temporary one that only this user can read.
func openRereadable(path string) (file *os.File, closeFile func(), err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return nil, nil, err
		}
		if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
			return in, func() { _ = in.Close() }, nil
		}
		defer in.Close()
	}
	spool, err := os.CreateTemp("", "firn-import-*")
	if err != nil {
		return nil, nil, fmt.Errorf("%w; set TMPDIR to a folder with room for it", err)
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	removed := os.Remove(spool.Name()) == nil
	closeFile = func() {
		if _ = spool.Close(); !removed {
			_ = os.Remove(spool.Name())
		}
	}
	if _, err := io.Copy(spool, in); err != nil {
		closeFile()
		return nil, nil, err
	}
	return spool, closeFile, nil
}
