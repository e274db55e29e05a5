package fence

import (
	"context"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	callTimeout     = 2 * time.Second
	operatorTimeout = 10 * time.Second
	// listFactor is how much longer a listing may take.
	listFactor = 3
)

// timedStore gives every call a deadline, so that the protocol itself needs no timers.
type timedStore struct {
	base.Store
	timeout time.Duration
}

func (s timedStore) Get(ctx context.Context, keys ...string) (base.Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Store.Get(ctx, keys...)
}

func (s timedStore) Scan(ctx context.Context, prefix, after string, limit int) ([]base.Item, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Store.Scan(ctx, prefix, after, limit)
}

func (s timedStore) Swap(ctx context.Context, key string, version int64, value []byte) (base.Item, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Store.Swap(ctx, key, version, value)
}

func (s timedStore) Delete(ctx context.Context, key string, version int64) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Store.Delete(ctx, key, version)
}

// timedCounters is timedStore for counters.
type timedCounters struct {
	source  Store
	timeout time.Duration
}

func (c timedCounters) CreateTag(ctx context.Context, tag segment.Tag) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.source.CreateTag(ctx, tag)
}

func (c timedCounters) TagNames(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, listFactor*c.timeout)
	defer cancel()
	return c.source.TagNames(ctx)
}

func (c timedCounters) FindTags(ctx context.Context, names []string, anyCase bool) ([]segment.Tag, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.source.FindTags(ctx, names, anyCase)
}

func (c timedCounters) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.source.UpdateTag(ctx, name, update)
}
