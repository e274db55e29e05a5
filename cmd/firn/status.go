package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/pkg/client"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show a node's state; exit 1 unless it is ready",
		Description: `Serves as a health check where there is no curl. Of several nodes, all must be ready.
If a node wants a token and none is given, it shows only whether the node is ready.

Examples:
  firn status
  firn status --json --url http://10.0.0.5:8080`,
		Flags:  append(flags.Client(), cli.SwitchFlag("json", "print the node's JSON as it is")),
		Action: status,
	}
}

func status(c *cli.Context) error {
	config := flags.ReadClient(c)
	config.MaxAttempts = 1 // a health check must report a failure, not ride it out
	urls := config.URLs
	nodes := make([]*client.Client, len(urls))
	for i := range urls {
		config.URLs = urls[i : i+1]
		nodes[i] = flags.NewClient(c, config)
	}
	if c.Err() != nil {
		return c.Err()
	}
	var failures []error
	for i, node := range nodes {
		if i > 0 && !c.Bool("json") {
			fmt.Println()
		}
		failures = append(failures, printStatus(c, node, config.Token != ""), node.Close())
	}
	return errors.Join(failures...)
}

// printStatus shows only readiness if the node wants a token and none was given, or limits the
// rate. /readyz is always open, so a health check needs no secret.
func printStatus(c *cli.Context, node *client.Client, hasToken bool) error {
	status, err := node.Status(c.Context)
	switch answer, answered := errors.AsType[*client.Error](err); {
	case err == nil:
		return report.NodeStatus(status, c.Bool("json"))
	case answered && answer.Status == http.StatusUnauthorized && !hasToken:
		cli.Note("showing readiness only; for the rest, give a token in " + flags.TokenVariable + " or --token-file")
	case answered && answer.Status == http.StatusTooManyRequests:
		cli.Note("showing readiness only, as the node limits the rate of requests")
	default:
		return advice.ForClient(err)
	}
	if err := node.Ready(c.Context); err != nil {
		return advice.ForClient(err)
	}
	return report.NodeReady(c.Bool("json"))
}
