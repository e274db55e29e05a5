package admin

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator/cluster"
)

const recoverAdvice = "start the nodes on it, then see `firn store recover`"

// Export writes everything in the stores to a file, or to stdout for "-".
func Export(ctx context.Context, stores *cluster.Stores, path string) error {
	var copied cluster.CopyReport
	bar := cli.NewProgressBar()
	err := writeAtomically(ctx, path, func(ctx context.Context, out io.Writer) (err error) {
		copied, err = stores.Export(ctx, out, cluster.CopyConfig{OnProgress: progressOn(bar, "codes and keys")})
		return err
	})
	if bar.Erase(); err != nil {
		return fmt.Errorf("cannot export: %w", err)
	}
	cli.Notef("exported %s from %s", describeCopy(copied), listStores(copied))
	return nil
}

// Import fills the stores that the flags name from an export's file, or from stdin for "-".
func Import(c *cli.Context, path string) error {
	if flags.ReadStores(c); c.Err() != nil {
		return c.Err()
	}
	return readExport(path, func(file *os.File) error { return importFile(c, file) })
}

func importFile(c *cli.Context, file *os.File) error {
	bar := cli.NewProgressBar()
	config := cluster.CopyConfig{OnProgress: progressOn(bar, "codes and keys")}
	// The export is checked first, since opening the stores creates an embedded one.
	backup, err := cluster.ReadBackup(file, config)
	if bar.Erase(); err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	return RunOrCreate(c, func(stores *cluster.Stores) error {
		copied, err := stores.Import(c.Context, backup, config)
		switch bar.Erase(); {
		case err != nil:
			return err
		case copied.AlreadyDone:
			cli.Note("nothing was changed, as this export was imported already into " + listStores(copied))
		default:
			cli.Notef("imported %s into %s", describeCopy(copied), listStores(copied))
		}
		if copied.Fenced {
			cli.Note("the store is fenced, as a backup is behind; " + recoverAdvice)
		}
		return nil
	})
}

// Move fences the stores for good, copies them to new ones, and opens those.
func Move(ctx context.Context, from *cluster.Stores, to cluster.Config, grace time.Duration) error {
	target, err := cluster.Open(to)
	if err != nil {
		return err
	}
	defer target.Close()
	bar := cli.NewProgressBar()
	copied, err := from.Move(ctx, target, cluster.CopyConfig{Grace: grace, OnProgress: progressOn(bar, "codes and keys")})
	switch bar.Erase(); {
	case err != nil:
		return err
	case copied.AlreadyDone:
		cli.Note("the move is done already, so nothing was written to " + listStores(copied))
	case copied.Merged:
		cli.Notef("moved %s to %s, which keeps its own cluster and workers", describeCopy(copied), listStores(copied))
	default:
		cli.Notef("moved %s to %s", describeCopy(copied), listStores(copied))
	}
	if copied.Fenced {
		cli.Note("the new store is fenced, as writes were lost; " + recoverAdvice)
	}
	cli.Note("restart each node that is still on the old store with the new flags (--db for --to-db, --zk for --to-zk), before its lease ends")
	return nil
}

func progressOn(bar *cli.ProgressBar, things string) func(step string, done, total int64) {
	return func(step string, done, total int64) {
		switch {
		case done == 0:
			bar.Erase() // Show would skip the new step if it has just drawn the last one
			bar.Show(step, -1)
		case total == 0:
			bar.Show(fmt.Sprintf("%s: %s %s", step, humanize.Comma(done), things), -1)
		default:
			bar.Show(step, float64(done)/float64(total))
		}
	}
}

func describeCopy(r cluster.CopyReport) string {
	text := fmt.Sprintf("%s, %s, %s, %s and %s", cli.Counted(r.Workers, "worker"), cli.Counted(r.Tags, "tag"),
		cli.Counted(r.Spaces, "code space"), cli.Counted(r.Codes, "stored code"), cli.Counted(r.Keys, "idempotency key"))
	if r.Entries > 0 {
		text += ", with " + cli.Counted(r.Entries, "row") + " of keyed tags, batches and redemptions"
	}
	return text
}

func listStores(r cluster.CopyReport) string { return strings.Join(r.Stores, " and ") }
