// Package report prints what the commands have read from nodes and stores, as tables or as JSON.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/pkg/client"
)

// NodeStatus prints a node's status, and returns an error if the node is not ready.
func NodeStatus(status client.Status, asJSON bool) (err error) {
	if asJSON {
		_, err = os.Stdout.Write(status.JSON)
	} else {
		err = printFields(status.JSON)
	}
	if err == nil && !status.Ready {
		return fmt.Errorf("not ready: %s: %s", status.State, status.Message)
	}
	return err
}

// NodeReady prints that a node is ready, when no more is known of it.
func NodeReady(asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(map[string]any{"ready": true, "state": "ready"})
	}
	_, err := fmt.Print("ready  true\nstate  ready\n")
	return err
}

// printFields prints a JSON object a field a line, in its own order, so that the fields of a newer
// node show too.
func printFields(object []byte) error {
	decoder, table := json.NewDecoder(bytes.NewReader(object)), cli.NewTable()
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
		table.Row(name, text)
	}
	return table.Flush()
}
