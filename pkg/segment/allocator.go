package segment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/firn-id/firn/pkg/remedy"
)

// storeCalls bounds an Allocator's calls to its source that are under way at once.
// A store may carry many of them in one transaction.
const storeCalls = 128

// Config sets up an Allocator. Its zero value is valid.
type Config struct {
	// MaxStep is how far the size of a fetch may grow beyond the tag's step; 1,000,000 if 0.
	// A process that ends skips fewer than twice the greater of the two, beside a batch in flight.
	MaxStep int64
	// End is the first number that is never served; the greatest int64 if 0.
	End int64
	// OnChange, unless nil, is called when a tag's fetches start to fail, and with a nil error when
	// they work again.
	OnChange func(tag string, err error)
	// Advise, unless nil, may return what to do about an unknown tag, in place of creating it.
	Advise func(tag string) string
}

// Allocator holds the counters of one Source. It starts no goroutine and makes no call until a
// counter is asked for. Beyond 100,000 counters it drops idle ones, whose buffered values are
// skipped. It is safe for concurrent use.
type Allocator struct {
	source Source
	config Config
	slots  chan struct{}
	// A search in any case can be slow, so it has a queue of its own.
	exact, anyCase *directory

	ctx     context.Context // ends at Close
	cancel  context.CancelCauseFunc
	spawnMu sync.Mutex // orders spawn and Close
	running sync.WaitGroup

	mu       sync.RWMutex
	counters map[string]*Counter
	idle
}

// NewAllocator returns an allocator, which the caller must Close.
func NewAllocator(source Source, config Config) *Allocator {
	config.MaxStep, config.End = cmp.Or(config.MaxStep, 1_000_000), cmp.Or(config.End, math.MaxInt64)
	a := &Allocator{source: source, config: config, slots: make(chan struct{}, storeCalls), counters: map[string]*Counter{}}
	a.exact, a.anyCase = newDirectory(a, false), newDirectory(a, true)
	a.idle = idle{limit: maxCounters, dropped: map[string]remains{}}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	return a
}

// Counter returns the counter of a tag, which stays usable for as long as the caller keeps it. A tag
// that was created before the call is found. The name is not retained.
func (a *Allocator) Counter(ctx context.Context, name string) (*Counter, error) {
	a.mu.RLock()
	c := a.counters[name]
	a.mu.RUnlock()
	if c != nil {
		return c, nil
	}
	return a.add(ctx, strings.Clone(name))
}

func (a *Allocator) add(ctx context.Context, name string) (*Counter, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if !a.wasDropped(name) {
		if found, err := a.exact.find(ctx, name); err != nil {
			return nil, err
		} else if len(found) == 0 {
			return nil, a.unknownTag(name)
		}
	}
	c := &Counter{name: name, allocator: a}
	c.open.Store(noBlock)
	return a.keep(c), nil
}

func (a *Allocator) unknownTag(name string) error {
	if a.config.Advise != nil {
		if advice := a.config.Advise(name); advice != "" {
			return remedy.Attach(fmt.Errorf("%w: %s; %s", ErrUnknownTag, name, advice), remedy.BringOver)
		}
	}
	return remedy.Attach(fmt.Errorf("%w: %s; create it first", ErrUnknownTag, name), remedy.CreateTag, name)
}

// OtherCase returns the name of the one tag that has the given name in another case, or [ErrUnknownTag].
func (a *Allocator) OtherCase(ctx context.Context, name string) (string, error) {
	if CheckName(name) != nil {
		return "", ErrUnknownTag
	}
	found, err := a.anyCase.find(ctx, strings.Clone(name))
	if err != nil {
		return "", err
	}
	if others := slices.DeleteFunc(slices.Clone(found), func(other string) bool { return other == name }); len(others) == 1 {
		return others[0], nil
	}
	return "", ErrUnknownTag
}

// Status is the state of one counter in this process.
type Status struct {
	// Tag is as of the last fetch, and has only its Name before the first.
	Tag
	Buffered, Served int64
	// FetchSize is the step as the rate has adjusted it.
	FetchSize int64
	// Err is why the last fetch failed, or nil.
	Err error
}

// Status returns the state of every counter in memory, in order of name.
func (a *Allocator) Status() []Status {
	a.mu.RLock()
	counters := slices.Clone(a.queue)
	a.mu.RUnlock()
	statuses := make([]Status, len(counters))
	for i, c := range counters {
		statuses[i] = c.status()
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

func (c *Counter) status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.open.Load()
	left := max(b.Count-b.taken.Load(), 0)
	status := Status{c.tag, c.buffered() + left, c.served - left, c.size, c.failure}
	status.Name = c.name
	return status
}

// Served returns how many values all counters have handed out, including those dropped since.
func (a *Allocator) Served() int64 {
	a.mu.RLock()
	counters, served := slices.Clone(a.queue), a.servedByDropped
	a.mu.RUnlock()
	for _, c := range counters {
		served += c.status().Served
	}
	return served
}

// Discard drops every value that is reserved and not yet handed out, also those of the fetches under
// way. It is for when the source may have given them to another process too.
func (a *Allocator) Discard() {
	a.mu.RLock()
	counters := slices.Clone(a.queue)
	a.mu.RUnlock()
	for _, c := range counters {
		c.lock()
		c.ranges = nil
		c.discards++
		c.mu.Unlock() // not unlock, which would fetch for every counter at once
	}
}

// Close ends the fetches under way. Values that are buffered can still be taken.
func (a *Allocator) Close() {
	a.spawnMu.Lock()
	a.cancel(fmt.Errorf("%w: the allocator is closed", ErrUnavailable))
	a.spawnMu.Unlock()
	a.running.Wait()
}

// spawn runs work that outlives the caller who set it off, and reports false after Close.
func (a *Allocator) spawn(work func(context.Context)) bool {
	a.spawnMu.Lock()
	defer a.spawnMu.Unlock()
	if a.ctx.Err() != nil {
		return false
	}
	a.running.Go(func() { work(a.ctx) })
	return true
}

// callStore bounds a call, and marks an error of the store's own as ErrUnavailable.
func (a *Allocator) callStore(ctx context.Context, call func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	select {
	case a.slots <- struct{}{}:
		err = call(ctx)
		<-a.slots
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil || errors.Is(err, ErrUnknownTag) || errors.Is(err, ErrExhausted) || errors.Is(err, ErrMovedBack) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
