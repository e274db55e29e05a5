package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
)

// Status is a node's account of itself.
type Status struct {
	Ready   bool
	State   string // "ready", or the code of the error that the node answers with
	Message string
	// JSON is the whole answer of /status, with every field that the node has.
	JSON json.RawMessage `json:"-"`
}

// Status asks the node that would be asked for IDs. One that is not ready is no error. To watch a
// particular node, make a client with that URL alone.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.do(ctx, get("/status", maxSmallAnswerBytes, func(a answer) error {
		var read Status
		if json.Unmarshal(a.body, &read) != nil || read.State == "" {
			return errors.New("it is not JSON with a state")
		}
		read.JSON = bytes.Clone(a.body)
		status = read
		return nil
	}))
	return status, err
}

// Ready asks /readyz of the node that would be asked for IDs, and returns nil if that is ready. Unlike
// [Client.Status] it needs no token, and no rate limit applies.
func (c *Client) Ready(ctx context.Context) error {
	return c.do(ctx, get("/readyz", maxSmallAnswerBytes, checkReady))
}
