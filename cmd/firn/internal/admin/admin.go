// Package admin carries out the commands that go straight to the stores, with no node between.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Timeout bounds one step of a command.
const Timeout = 10 * time.Second

// Run runs a job on the stores that the flags name, unless a flag is wrong. A missing SQLite file is
// an error, as it means that the flags are not those of the nodes.
func Run(c *cli.Context, job func(*cluster.Stores) error) error {
	database := flags.ReadStores(c).Database
	if err := cmp.Or(c.Err(), checkExists(database, "give the --zk, --db or --data-dir of the nodes")); err != nil {
		return err
	}
	return RunOrCreate(c, job)
}

// RunOrCreate is Run, but creates a missing SQLite file.
func RunOrCreate(c *cli.Context, job func(*cluster.Stores) error) error {
	config := flags.ReadStores(c)
	if c.Err() != nil {
		return c.Err()
	}
	config.OnNotice = func(notice string) { cli.Note(notice + " (--zk and --db name the stores)") }
	stores, err := cluster.Open(config)
	if err != nil {
		return err
	}
	defer stores.Close()
	return job(stores)
}

func checkExists(database, fix string) error {
	if path := flags.SQLitePath(database); path != "" {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("found no store (%w): %s", err, fix)
		}
	}
	return nil
}

// Call runs one step within [Timeout], and adds the fix to an error that is the store's own.
func Call(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return explain(step(ctx))
}

// explain adds the fix to an error that is the store's own.
func explain(err error) error {
	if isUsersOwn(err) {
		return err
	}
	return advice.ForStore(err)
}

// isUsersOwn reports whether an error is about what was asked for, and not about the store.
func isUsersOwn(err error) bool {
	causes := []error{
		shortcode.ErrSpaceExists, shortcode.ErrUnknownSpace, shortcode.ErrInvalid, shortcode.ErrWrongKind, shortcode.ErrExhausted,
		coordinator.ErrPoolFull, errors.ErrUnsupported, serial.ErrRetired, segment.ErrExhausted,
	}
	return isAboutTag(err) || slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

func isAboutTag(err error) bool {
	return errors.Is(err, segment.ErrInvalid) || errors.Is(err, segment.ErrUnknownTag) || errors.Is(err, segment.ErrTagExists)
}
