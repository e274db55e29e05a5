package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/client"
)

func urlFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name: "url", Usage: "a node's `URL`; repeat it, or use commas, for several",
		DefaultText: "http://" + defaultListen, EnvVars: variableOf("url"),
	}
}

func (r *flagReader) urls() []string {
	if !r.IsSet("url") {
		return []string{defaultListen}
	}
	return r.StringSlice("url")
}

// client returns a client for URLs from --url, or nil if one is wrong.
func (r *flagReader) client(config client.Config) *client.Client {
	nodes, err := client.New(config)
	if err != nil {
		source := "--url"
		if variable := variableOf("url")[0]; os.Getenv(variable) != "" {
			source += " or " + variable
		}
		r.refuse(fmt.Errorf("%s: %w", source, err))
	}
	return nodes
}

// withAdvice adds the fix to a client's error, unless a node has explained itself.
func withAdvice(err error) error {
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Code != "":
		return err
	case errors.Is(err, client.ErrBadAnswer):
		return fmt.Errorf("%w: check --url", err)
	}
	return fmt.Errorf("%w: start a node with firn serve, or give --url", err)
}
