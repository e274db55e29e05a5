package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

// storeOpener is storeChoice.open or storeChoice.openExisting.
type storeOpener func(storeChoice, cluster.Config) (*cluster.Stores, error)

// administer runs a job on the stores that the flags lead to, unless one of the flags is wrong.
func administer(flags *flagReader, open storeOpener, job func(*cluster.Stores) error) error {
	choice := flags.store()
	if flags.err != nil {
		return flags.err
	}
	stores, err := open(choice, cluster.Config{OnNotice: func(message string) { printNote(flags.Context, message) }})
	if err != nil {
		return err
	}
	defer stores.Close()
	return job(stores)
}

// askStore bounds one step of a command, and adds the fix to an error that is the store's own.
func askStore(c *cli.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.Context, administrationTimeout)
	defer cancel()
	err := step(ctx)
	_, fenced := errors.AsType[*coordinator.UnavailableError](err)
	if err == nil || fenced || isAboutTag(err) || errors.Is(err, shortcode.ErrSpaceExists) || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return withStoreAdvice(err)
}
