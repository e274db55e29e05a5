package client

import (
	"context"
	"slices"

	"github.com/firn-id/firn/pkg/snowflake"
)

// CounterConfig sets up a Counter.
type CounterConfig struct {
	// Config's PrefetchMaxAge does not apply, since a counter's values do not age.
	Config
	// Tag names the counter. Required.
	Tag string
	// HoldRange makes Next serve from a range of up to the tag's step, with the next one fetched
	// ahead. Nothing of a strict tag is ever held: each call then asks a node, one call at a time.
	HoldRange bool
}

// Counter gives the values of one tag. It is safe for concurrent use. Make one for each tag, and keep it.
type Counter struct {
	client     *Client
	escapedTag string
	holder     *rangeHolder // nil without HoldRange
}

const noTag = "no Tag: name the counter"

// Counter returns the counter of a tag, which asks a node on every call. It shares the client's
// connections and its knowledge of which nodes are down, and is closed with it.
func (c *Client) Counter(tag string) *Counter {
	return newCounter(c.derive(required(tag, noTag)), tag, false)
}

// RangeCounter is [Client.Counter] with [CounterConfig.HoldRange]. Each one holds ranges of its own.
func (c *Client) RangeCounter(tag string) *Counter {
	return newCounter(c.derive(required(tag, noTag)), tag, true)
}

// NewCounter returns a counter with a client of its own, to be closed at the end. It sends nothing
// before the first call.
func NewCounter(config CounterConfig) (*Counter, error) {
	if err := required(config.Tag, noTag); err != nil {
		return nil, err
	}
	config.PrefetchMaxAge = 0
	client, err := New(config.Config)
	if err != nil {
		return nil, err
	}
	return newCounter(client, config.Tag, config.HoldRange), nil
}

func newCounter(client *Client, tag string, holdRange bool) *Counter {
	c := &Counter{client: client, escapedTag: pathSegment(tag)}
	if holdRange {
		c.holder = newRangeHolder(client, "/range/"+c.escapedTag)
	}
	return c
}

// Next returns one value. With HoldRange it looks at ctx only if it has to wait for a node.
func (c *Counter) Next(ctx context.Context) (int64, error) {
	if c.holder != nil {
		return c.holder.next(ctx)
	}
	var values [1]int64
	err := c.Fill(ctx, values[:])
	return values[0], err
}

// Fill sets every element of values to a new value, or sets all to zero and fails. It always asks a
// node, for up to 100,000 rising values at a time, and leaves a held range alone.
func (c *Counter) Fill(ctx context.Context, values []int64) error {
	for part := range slices.Chunk(values, maxBatchCount) {
		if err := c.fetch(part, func(r request) error { return c.client.do(ctx, r) }); err != nil {
			clear(values)
			return err
		}
	}
	return nil
}

// FillKeyed is Fill under an idempotency key, for up to 1,600 values: a call with the same key and
// length gets the same values, from any node.
func (c *Counter) FillKeyed(ctx context.Context, key string, values []int64) error {
	return c.fetch(values, func(r request) error { return c.client.doKeyed(ctx, key, r) })
}

// fetch fills values from one answer, or sets all to zero.
func (c *Counter) fetch(values []int64, send func(request) error) error {
	read := make([]snowflake.ID, len(values))
	if err := send(getBatch("/seq/"+c.escapedTag, read)); err != nil {
		clear(values)
		return err
	}
	for i, value := range read {
		values[i] = int64(value)
	}
	return nil
}

// Close does as [Client.Close] for a counter from [NewCounter], and nothing for one from a Client.
func (c *Counter) Close() error { return c.client.Close() }
