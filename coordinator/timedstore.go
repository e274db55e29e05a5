package coordinator

import (
	"context"
	"time"
)

const (
	storeTimeout = 2 * time.Second
	listTimeout  = 5 * time.Second
)

// timedStore gives every call a deadline, so that the protocol itself needs no timers.
type timedStore struct{ Store }

func (s timedStore) Now(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Now(ctx)
}

func (s timedStore) Init(ctx context.Context, identity func(parent int64) []byte) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Init(ctx, identity)
}

func (s timedStore) Read(ctx context.Context, keys []string) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Read(ctx, keys)
}

func (s timedStore) List(ctx context.Context, label string) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return s.Store.List(ctx, label)
}

func (s timedStore) Create(ctx context.Context, label string, data []byte, limit int64) (Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Create(ctx, label, data, limit)
}

// CreateAt is only called where Start has found a NumberedStore.
func (s timedStore) CreateAt(ctx context.Context, worker int64, data []byte) (Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.(NumberedStore).CreateAt(ctx, worker, data)
}

func (s timedStore) Swap(ctx context.Context, entries []Entry) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.Swap(ctx, entries)
}
