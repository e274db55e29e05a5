package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show a node's state; exit 1 unless it is ready",
		Description: `Serves as a health check where there is no curl.

Examples:
  firn status
  firn status --json --url http://10.0.0.5:8080`,
		Flags:  []cli.Flag{urlFlag(), switchFlag("json", "print the node's JSON as it is")},
		Action: status,
	}
}

func status(c *cli.Context) error {
	flags := flagReader{Context: c}
	node := flags.remote()
	if flags.err != nil {
		return flags.err
	}
	body, err := node.get(c.Context, "status", nil)
	if err != nil {
		return err
	}
	var report struct {
		Ready          bool
		State, Message string
	}
	if json.Unmarshal(body, &report) != nil || report.State == "" {
		return node.notANode(string(body))
	}
	if c.Bool("json") {
		_, err = c.App.Writer.Write(body)
	} else {
		err = printFields(c.App.Writer, body)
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
