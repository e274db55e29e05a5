package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	maxBatchCount = 100_000 // a node's limit
	maxLineBytes  = len("9223372036854775807\n")
)

// Next returns one ID. With prefetch or a lease it looks at ctx only if it has to wait for a node.
func (c *Client) Next(ctx context.Context) (snowflake.ID, error) {
	if c.keeper != nil {
		return c.keeper.next(ctx)
	}
	if c.prefetcher == nil {
		return c.fetchOne(ctx)
	}
	if id, ok := c.prefetcher.current.Load().take(); ok {
		return id, nil
	}
	return c.prefetcher.await(ctx)
}

// Fill sets every element of ids to a new ID, or sets all to zero and fails. Without a lease it always
// asks a node, for up to 100,000 rising IDs at a time, and leaves prefetched IDs alone.
func (c *Client) Fill(ctx context.Context, ids []snowflake.ID) error {
	for part := range slices.Chunk(ids, maxBatchCount) {
		var err error
		if c.keeper != nil {
			err = c.keeper.issue(ctx, func(g *snowflake.Generator) error { return g.Fill(part) })
		} else {
			_, err = c.fetch(ctx, part)
		}
		if err != nil {
			clear(ids)
			return err
		}
	}
	return nil
}

// FillKeyed is Fill under an idempotency key, for up to 1,600 IDs: a call with the same key and
// length gets the same IDs, from any node.
func (c *Client) FillKeyed(ctx context.Context, key string, ids []snowflake.ID) error {
	err := c.doKeyed(ctx, key, getBatch("/ids", ids))
	if err != nil {
		clear(ids)
	}
	return err
}

// getBatch describes a request that fills ids from a route. After a failure, ids must not be used.
func getBatch(path string, ids []snowflake.ID) request {
	return get(path+"?count="+strconv.Itoa(len(ids)), len(ids)*maxLineBytes, func(a answer) error { return parseIDs(ids, a.body) })
}

func (c *Client) fetchOne(ctx context.Context) (snowflake.ID, error) {
	var ids [1]snowflake.ID
	err := c.Fill(ctx, ids[:])
	return ids[0], err
}

// fetch fills ids from one answer. No ID is older than sentAt. After a failure, ids must not be used.
func (c *Client) fetch(ctx context.Context, ids []snowflake.ID) (sentAt time.Time, err error) {
	r := getBatch("/ids", ids)
	parse := r.decode
	r.decode = func(a answer) error {
		sentAt = a.sentAt
		return parse(a)
	}
	err = c.do(ctx, r)
	return sentAt, err
}

// parseIDs demands exactly len(ids) rising IDs, each with its newline, so that a body that was cut
// anywhere fails. Neighbours mostly differ in their last three digits alone; only those are read then.
func parseIDs(ids []snowflake.ID, text []byte) error {
	const tailBytes, tailSpan = len("999\n"), 1000
	var head []byte // all but the tail of the last line that was read in full
	var base, last snowflake.ID = 0, -1
	for i := range ids {
		id, lineBytes := snowflake.ID(-1), len(head)+tailBytes
		if len(text) >= lineBytes && string(text[:len(head)]) == string(head) {
			tail := text[len(head):lineBytes]
			if a, b, c := tail[0]-'0', tail[1]-'0', tail[2]-'0'; a <= 9 && b <= 9 && c <= 9 && tail[3] == '\n' {
				id = base + snowflake.ID(a)*100 + snowflake.ID(b)*10 + snowflake.ID(c) // negative on overflow
			}
		}
		if id < 0 {
			line, _, whole := bytes.Cut(text, []byte{'\n'})
			var err error
			if id, err = snowflake.ParseID(string(line)); err != nil || !whole {
				return fmt.Errorf("line %d of %d is not a whole ID", i+1, len(ids))
			}
			lineBytes = len(line) + 1
			head, base = line[:max(lineBytes-tailBytes, 0)], id-id%tailSpan
		}
		if id <= last {
			return fmt.Errorf("the IDs do not rise at line %d", i+1)
		}
		ids[i], last, text = id, id, text[lineBytes:]
	}
	if len(text) > 0 {
		return errors.New("it has more lines than were asked for")
	}
	return nil
}
