package main

import (
	"context"
	"errors"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/shortcode"
)

// storeOpener is storeChoice.open or storeChoice.openExisting.
type storeOpener func(storeChoice, zerolog.Logger) (stores, error)

// administerCatalog runs a job on the stores that the flags lead to, unless one of the flags is wrong.
func administerCatalog(flags *flagReader, open storeOpener, job func(stores, shortcode.Catalog) error) error {
	choice := flags.store()
	if flags.err != nil {
		return flags.err
	}
	stores, err := open(choice, zerolog.Nop())
	if err != nil {
		return err
	}
	defer stores.close()
	return job(stores, stores.counters(func(message string) { printNote(flags.Context, message) }))
}

// askStore bounds one step of a command, and adds the fix to an error that is the store's own.
func askStore(c *cli.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.Context, administrationTimeout)
	defer cancel()
	err := step(ctx)
	if err == nil || isAboutTag(err) || errors.Is(err, shortcode.ErrSpaceExists) || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return withStoreAdvice(err)
}
