package client

import (
	"context"
	"errors"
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

// Counter gives the values of one tag. It is safe for concurrent use. Make one for each tag of a
// process, and close it at the end.
type Counter struct {
	// client is the counter's own: a node that cannot serve this tag may well serve IDs and other tags.
	client     *Client
	escapedTag string
	holder     *rangeHolder // nil without HoldRange
}

// NewCounter checks the config. It sends nothing before the first call.
func NewCounter(config CounterConfig) (*Counter, error) {
	if config.Tag == "" {
		return nil, errors.New("no Tag: name the counter")
	}
	config.PrefetchMaxAge = 0
	client, err := New(config.Config)
	if err != nil {
		return nil, err
	}
	c := &Counter{client: client, escapedTag: pathSegment(config.Tag)}
	if config.HoldRange {
		c.holder = newRangeHolder(client, "/range/"+c.escapedTag)
	}
	return c, nil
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

// Close drops the values that are held, and otherwise does as [Client.Close].
func (c *Counter) Close() error {
	err := c.client.Close()
	if c.holder != nil {
		c.holder.drop()
	}
	return err
}
