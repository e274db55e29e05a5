package segment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/firn-id/firn/pkg/remedy"
)

// Unknown names may cause this many listings in a row, and then one in each interval.
const (
	listingBurst    = 8
	listingInterval = 250 * time.Millisecond
)

// directory tells known tags from unknown ones by a list of all names, so that unknown ones take
// no memory and, however many they are, few calls to the store.
type directory struct {
	mu      sync.Mutex
	names   []string // sorted
	err     error    // of the last listing
	limiter *rate.Limiter
	// listing is closed when the listing under way ends. It is nil while there is none.
	listing chan struct{}
}

func (d *directory) find(ctx context.Context, a *Allocator, name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.limiter == nil {
		d.limiter = rate.NewLimiter(rate.Every(listingInterval), listingBurst)
	}
	// A listing that is already under way may have missed the tag, so it can take a second one.
	for turn := 0; turn < 2 && !d.has(name); turn++ {
		if d.listing == nil {
			if d.limiter.Tokens() < 1 {
				break
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if !d.list(a, name) {
				return context.Cause(a.ctx)
			}
			turn++
		}
		if err := d.await(ctx); err != nil {
			return err
		}
		if d.err != nil {
			break
		}
	}
	switch {
	case d.has(name):
		return nil
	case d.err != nil:
		return d.err
	}
	if a.config.Advise != nil {
		if advice := a.config.Advise(name); advice != "" {
			return remedy.Attach(fmt.Errorf("%w: %s; %s", ErrUnknownTag, name, advice), remedy.BringOver)
		}
	}
	return remedy.Attach(fmt.Errorf("%w: %s; create it first", ErrUnknownTag, name), remedy.CreateTag, strings.Clone(name))
}

func (d *directory) otherCases(name string) (others []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, known := range d.names {
		if len(known) == len(name) && known != name && strings.EqualFold(known, name) {
			others = append(others, known)
		}
	}
	return others
}

// The methods below need d.mu.

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearch(d.names, name)
	return found
}

// list starts a listing, which counts against the limit only if it does not find the name.
func (d *directory) list(a *Allocator, name string) bool {
	done := make(chan struct{})
	started := a.spawn(func(ctx context.Context) {
		var names []string
		err := a.callStore(ctx, func(ctx context.Context) (err error) {
			names, err = a.source.TagNames(ctx)
			return err
		})
		slices.Sort(names)
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.err, d.listing = err, nil; err == nil {
			d.names = names
		}
		if !d.has(name) {
			d.limiter.Allow()
		}
		close(done)
	})
	if started {
		d.listing = done
	}
	return started
}

// await lets go of d.mu until the listing ends. After a failure it gives up early, and d.err stands.
func (d *directory) await(ctx context.Context) error {
	done, giveUp := d.listing, (<-chan time.Time)(nil)
	if d.err != nil {
		giveUp = time.After(patienceAfterFailure)
	}
	d.mu.Unlock()
	defer d.mu.Lock()
	select {
	case <-done:
	case <-giveUp:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}
