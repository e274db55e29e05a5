package coordinator

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	storeTimeout = 2 * time.Second
	listTimeout  = 5 * time.Second
)

// timedStore gives every call a deadline, so that the protocol itself needs no timers, and meters it.
type timedStore struct {
	Store
	meter *storeMeter
}

type storeMeter struct{ calls, nanoseconds atomic.Int64 }

func (s timedStore) begin(ctx context.Context, timeout time.Duration) (_ context.Context, end func()) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	began := time.Now()
	return ctx, func() {
		cancel()
		s.meter.calls.Add(1)
		s.meter.nanoseconds.Add(int64(time.Since(began)))
	}
}

func (s timedStore) Now(ctx context.Context) (int64, error) {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.Now(ctx)
}

func (s timedStore) Init(ctx context.Context, identity func(parent int64) []byte) error {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.Init(ctx, identity)
}

func (s timedStore) Read(ctx context.Context, keys []string) (Snapshot, error) {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.Read(ctx, keys)
}

func (s timedStore) List(ctx context.Context, label string) (Snapshot, error) {
	ctx, end := s.begin(ctx, listTimeout)
	defer end()
	return s.Store.List(ctx, label)
}

func (s timedStore) Create(ctx context.Context, label string, data []byte, limit int64) (Entry, error) {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.Create(ctx, label, data, limit)
}

// CreateAt is only called where Start has found a NumberedStore.
func (s timedStore) CreateAt(ctx context.Context, worker int64, data []byte) (Entry, error) {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.(NumberedStore).CreateAt(ctx, worker, data)
}

func (s timedStore) Swap(ctx context.Context, entries []Entry) (int64, error) {
	ctx, end := s.begin(ctx, storeTimeout)
	defer end()
	return s.Store.Swap(ctx, entries)
}
