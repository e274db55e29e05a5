package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	leaveTimeout = 500 * time.Millisecond
	// shortestRetry spaces out the Steps that callers ask for while the store is down.
	shortestRetry = 50 * time.Millisecond
)

// Store is one of firn's own stores.
type Store interface {
	base.Provider
	segment.Source
	segment.Finder
	Address() string
}

// Watched is a store of leases that brings its own Watch, for a node to step and to leave.
type Watched interface {
	Watch() *Watch
}

// NewID returns a random ID for a holder, a process or a store.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// NewWatch returns a watch on a real store, with its note under the data folder.
func NewWatch(store Store, settings Settings) (*Watch, error) {
	env := environmentOf(store, callTimeout)
	if settings.DataDir != "" {
		file, err := openNoteFile(settings.DataDir, settings.Name, settings.Job, env.Address)
		switch {
		case errors.Is(err, base.ErrIncompatible):
			return nil, err
		case err != nil:
			settings.Log.Warn().Err(err).Msg("running without a note, so a restart could not sign a fence; check the data folder")
		default:
			env.Notebook = file
		}
	}
	w, err := New(settings, env)
	if err != nil && env.Notebook != nil {
		env.Notebook.Close()
	}
	return w, err
}

func environmentOf(store Store, timeout time.Duration) Environment {
	return Environment{
		Address: store.Address(), Store: timedStore{store.Base(), timeout}, Counters: timedCounters{store, timeout},
		Clock: snowflake.SystemClock{}, NewID: NewID,
	}
}

// Run steps a watch on a store that holds no leases, until stop is called.
func (w *Watch) Run() (stop func()) {
	wakeup := make(chan struct{}, 1)
	w.Attach(nil, func() {
		select {
		case wakeup <- struct{}{}:
		default:
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for failing := false; ctx.Err() == nil; {
			pause, err := w.Step(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				w.log.Warn().Err(err).Msg("cannot check in with the database, and will keep trying")
			}
			if failing = err != nil; failing {
				time.Sleep(shortestRetry)
				pause = min(w.settings.Heartbeat, shortestPeriod)
			}
			select {
			case <-time.After(pause):
			case <-wakeup:
			case <-ctx.Done():
			}
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		running.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		_ = w.Leave(ctx) // its peers take a silent holder off the roll
	})
}
