package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	// releaseTimeout bounds what Close spends on giving the worker back.
	releaseTimeout = 2 * time.Second
	// leastRenewalPause keeps callers that find no window from renewing without a pause.
	leastRenewalPause = 100 * time.Millisecond
)

// leaseKeeper holds one worker for a client: it takes a lease at the first call, renews it in the
// background, and takes another if that one is lost.
type leaseKeeper struct {
	client *Client // derived, since leases need the store
	name   string
	worker atomic.Pointer[leasedWorker] // nil without a lease; replaced and extended under mu
	start  sync.Once
	wake   chan struct{}

	mu          sync.Mutex
	tried       chan struct{} // closed when the next try to take or renew ends
	failure     error         // of the last try
	usedUntilMs int64         // on earlier leases
	closed      bool
}

func newLeaseKeeper(c *Client) *leaseKeeper {
	return &leaseKeeper{client: c.derive(nil), name: c.config.LeaseAs, wake: make(chan struct{}, 1), tried: make(chan struct{})}
}

// next does not allocate.
func (k *leaseKeeper) next(ctx context.Context) (id snowflake.ID, err error) {
	err = k.issue(ctx, func(g *snowflake.Generator) (err error) {
		id, err = g.Next()
		return err
	})
	return id, err
}

// issue runs use on the worker's generator. If there is no window, it waits for two tries to get
// one: the first may have begun before a pause of this process.
func (k *leaseKeeper) issue(ctx context.Context, use func(*snowflake.Generator) error) error {
	for tries := 0; ; tries++ {
		if w := k.worker.Load(); w != nil {
			if err := use(w.generator); !errors.Is(err, snowflake.ErrNoWindow) {
				return err
			}
		}
		tried, err := k.hurry(tries == 2)
		if err != nil {
			return err
		}
		select {
		case <-tried:
		case <-ctx.Done():
		case <-k.client.life.Done():
		}
		if err := k.client.interruption(ctx); err != nil {
			return err
		}
	}
}

// hurry asks for a try now, or says why there is no window if the nodes are failing or the caller gives up.
func (k *leaseKeeper) hurry(giveUp bool) (tried <-chan struct{}, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch w := k.worker.Load(); {
	case k.closed:
		return nil, ErrClosed
	case k.failure == nil && !giveUp:
		select {
		case k.wake <- struct{}{}:
		default:
		}
		k.start.Do(func() { k.client.spawn(k.keep) })
		return k.tried, nil
	case w == nil && k.failure != nil:
		return nil, fmt.Errorf("cannot lease a worker: %w", k.failure)
	case k.failure != nil:
		return nil, fmt.Errorf("%w at %s, and cannot be renewed: %w", ErrLeaseExpired, time.UnixMilli(w.CeilingMs).UTC().Format(time.RFC3339), k.failure)
	}
	return nil, fmt.Errorf("%w by this machine's clock, which is ahead of the cluster's; correct it", ErrLeaseExpired)
}

func (k *leaseKeeper) keep() {
	for backoff := firstBackoff; ; {
		pause, err := k.try(k.client.life)
		k.mu.Lock()
		close(k.tried)
		k.tried, k.failure = make(chan struct{}), err
		k.mu.Unlock()
		if err == nil {
			backoff = firstBackoff
		} else {
			pause, backoff = backoff, min(2*backoff, maxBackoff)
		}
		select {
		case <-k.wake: // asked for before this try ended
		default:
		}
		if k.client.pause(k.client.life, leastRenewalPause) != nil {
			return
		}
		select {
		case <-time.After(pause - leastRenewalPause):
		case <-k.wake:
		case <-k.client.life.Done():
			return
		}
	}
}

// try renews the lease or else takes one, and returns the pause before the next renewal.
func (k *leaseKeeper) try(ctx context.Context) (pause time.Duration, err error) {
	var granted lease
	w := k.worker.Load()
	if w != nil {
		if granted, err = w.renew(ctx, k.client); errors.Is(err, ErrStaleToken) {
			k.drop(false)
			w = nil
		}
	}
	if w == nil {
		err = k.client.do(ctx, leaseRequest(http.MethodPost, "/leases", map[string]any{"name": k.name}, &granted))
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.closed: // a release may be on its way, so nothing more is granted
		return 0, ErrClosed
	case err != nil:
	case w != nil:
		err = w.extend(granted.CeilingMs)
	default:
		w, err = newLeasedWorker(granted, k.usedUntilMs, nil)
		k.worker.Store(w)
	}
	return time.Duration(granted.RenewAfterMs) * time.Millisecond, err
}

// drop stops issuing on the worker, and returns it unless there was none.
func (k *leaseKeeper) drop(forGood bool) (w *leasedWorker, markMs int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w, k.closed = k.worker.Swap(nil), k.closed || forGood; w != nil {
		markMs = w.stop()
		k.usedUntilMs = markMs
	}
	return w, markMs
}

// release gives the worker back. If that fails, it stays reserved until its ceiling.
func (k *leaseKeeper) release() {
	if w, markMs := k.drop(true); w != nil {
		ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
		defer cancel()
		_ = k.client.do(ctx, leaseRequest(http.MethodDelete, w.path(), map[string]any{"token": w.Token, "markMs": markMs}, nil))
	}
}
