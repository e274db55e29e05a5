package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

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
		Flags:  append(remoteFlags(), switchFlag("json", "print the node's JSON as it is")),
		Action: status,
	}
}

func status(c *cli.Context) error {
	flags := flagReader{Context: c}
	var nodes []*client.Client
	config := flags.remote()
	config.MaxAttempts = 1 // a health check must report a failure, not ride it out
	config.Transport = readinessFallback{config.Transport, func(message string) { printNote(c, message) }}
	for _, url := range config.URLs {
		one := config
		one.URLs = []string{url}
		nodes = append(nodes, flags.client(one))
	}
	if flags.err != nil {
		return flags.err
	}
	var failures []error
	for i, node := range nodes {
		if i > 0 && !c.Bool("json") {
			fmt.Fprintln(c.App.Writer)
		}
		failures = append(failures, printStatus(c, node), node.Close())
	}
	return errors.Join(failures...)
}

func printStatus(c *cli.Context, node *client.Client) error {
	report, err := node.Status(c.Context)
	if err != nil {
		return withAdvice(err)
	}
	if c.Bool("json") {
		_, err = c.App.Writer.Write(report.JSON)
	} else {
		err = printFields(c.App.Writer, report.JSON)
	}
	if err == nil && !report.Ready {
		return fmt.Errorf("not ready: %s: %s", report.State, report.Message)
	}
	return err
}

// printFields prints a JSON object a field a line, in its own order, so that the fields of a newer
// node show too.
func printFields(out io.Writer, object []byte) error {
	decoder, table := json.NewDecoder(bytes.NewReader(object)), newTable(out)
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		text := string(value)
		_ = json.Unmarshal(value, &text) // unquotes a string, and leaves the rest as JSON
		table.row(fmt.Sprint(name), text)
	}
	return table.Flush()
}
