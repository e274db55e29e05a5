package client

import (
	"context"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// fetchPipelined is fetch for any count. Each request is sent as soon as the answer to the last
// begins to arrive. The node has issued that answer's IDs by then, so order is kept, and it makes
// the next ones while these are sent and read.
func (c *Client) fetchPipelined(ids []snowflake.ID) (sentAt time.Time, err error) {
	ctx, fail := context.WithCancelCause(c.life)
	defer fail(nil)
	parts := slices.Collect(slices.Chunk(ids, maxBatchCount))
	sentAts := make([]time.Time, len(parts))
	var requests sync.WaitGroup
	for i, part := range parts {
		issued := make(chan struct{})
		proceed := sync.OnceFunc(func() { close(issued) })
		requests.Go(func() {
			defer proceed()
			var err error
			traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: proceed})
			if sentAts[i], err = c.fetch(traced, part); err != nil {
				fail(err)
			}
		})
		<-issued
	}
	requests.Wait()
	if err := context.Cause(ctx); err != nil {
		return time.Time{}, err
	}
	for i := maxBatchCount; i < len(ids); i += maxBatchCount {
		if ids[i] < ids[i-1] { // a retried request was answered after a later one
			slices.Sort(ids)
		}
	}
	return slices.MinFunc(sentAts, time.Time.Compare), nil
}
