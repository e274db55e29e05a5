package segment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// namesPerTrip is the most that a [Finder] is given.
	namesPerTrip = 1000
	// A trip that meets an unknown name uses up one missInterval, or missShare times its own length
	// if that is more, up to maxMissCost intervals. Once missBurst intervals are used up, the next
	// trip waits for them to pass. Trips that find every name are free.
	missInterval = 10 * time.Millisecond
	missShare    = 4
	maxMissCost  = 25
	missBurst    = 100
)

// directory looks names up in the store, one trip at a time. The names that arrive meanwhile share
// the next trip, in order of arrival. So unknown names are not remembered, a flood of them causes few
// calls, and a real name in that flood only waits its turn.
type directory struct {
	allocator *Allocator
	anyCase   bool
	misses    *rate.Limiter

	mu      sync.Mutex
	queue   []*lookUp
	queued  map[string]*lookUp // by key
	running bool
	failure error // of the last trip
	// listed has the names by key, as of the last trip to a source that is no Finder.
	listed map[string][]string
}

// lookUp is the question of all who wait for one key. Its results are set before done is closed.
type lookUp struct {
	key   string
	found []string
	err   error
	done  chan struct{}
}

func newDirectory(a *Allocator, anyCase bool) *directory {
	return &directory{allocator: a, anyCase: anyCase, misses: rate.NewLimiter(rate.Every(missInterval), missBurst), queued: map[string]*lookUp{}}
}

func (d *directory) keyOf(name string) string {
	if d.anyCase {
		return strings.ToLower(name)
	}
	return name
}

// find returns the names of the tags that match. The caller must not change them.
func (d *directory) find(ctx context.Context, name string) ([]string, error) {
	d.mu.Lock()
	if found := d.listed[d.keyOf(name)]; found != nil {
		d.mu.Unlock()
		return found, nil
	}
	l, err := d.enqueue(ctx, d.keyOf(name))
	failure := d.failure
	d.mu.Unlock()
	if err != nil {
		return nil, err
	}

	wait := patience
	if failure != nil {
		wait = patienceAfterFailure
	}
	select {
	case <-l.done:
		return l.found, l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(wait):
	}
	if failure == nil {
		failure = fmt.Errorf("%w: no answer in %s", ErrUnavailable, wait)
	}
	return nil, failure
}

// enqueue needs d.mu. A look-up that is under way is not shared, as it may have missed a new tag.
func (d *directory) enqueue(ctx context.Context, key string) (*lookUp, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case d.queued[key] != nil:
		return d.queued[key], nil
	case len(d.queue) >= maxWaiters:
		return nil, ErrOverloaded
	}
	if d.running = d.running || d.allocator.spawn(d.run); !d.running {
		return nil, context.Cause(d.allocator.ctx)
	}
	l := &lookUp{key: key, done: make(chan struct{})}
	d.queue, d.queued[key] = append(d.queue, l), l
	return l, nil
}

// run makes trips until the queue is empty.
func (d *directory) run(ctx context.Context) {
	for more := true; more; {
		if owed := -d.misses.Tokens(); owed > 0 {
			select {
			case <-time.After(time.Duration(owed * float64(missInterval))):
			case <-ctx.Done():
			}
		}
		trip, began := d.takeTrip(), time.Now()
		found, err := d.ask(ctx, trip)
		if slices.ContainsFunc(trip, func(l *lookUp) bool { return found[l.key] == nil }) {
			cost := int(missShare * time.Since(began) / missInterval)
			d.misses.ReserveN(time.Now(), min(max(cost, 1), maxMissCost))
		}
		more = d.answer(trip, found, err)
	}
}

func (d *directory) takeTrip() []*lookUp {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dequeue(namesPerTrip)
}

// dequeue needs d.mu.
func (d *directory) dequeue(most int) []*lookUp {
	taken := slices.Clone(d.queue[:min(most, len(d.queue))])
	d.queue = slices.Delete(d.queue, 0, len(taken))
	for _, l := range taken {
		delete(d.queued, l.key)
	}
	return taken
}

// ask returns names by their keys.
func (d *directory) ask(ctx context.Context, trip []*lookUp) (map[string][]string, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var names []string
	finder, isFinder := d.allocator.source.(Finder)
	err := d.allocator.callStore(ctx, func(ctx context.Context) (err error) {
		if !isFinder {
			names, err = d.allocator.source.TagNames(ctx)
			return err
		}
		keys := make([]string, len(trip))
		for i, l := range trip {
			keys[i] = l.key
		}
		tags, err := finder.FindTags(ctx, keys, d.anyCase)
		for _, tag := range tags {
			names = append(names, tag.Name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	found := map[string][]string{}
	for _, name := range names {
		key := d.keyOf(name)
		found[key] = append(found[key], name)
	}
	if !isFinder {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.listed = found
	}
	return found, nil
}

// answer ends a trip, and reports whether another is needed. A failure answers the queue too.
func (d *directory) answer(trip []*lookUp, found map[string][]string, err error) (more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure = err; err != nil {
		trip = append(trip, d.dequeue(len(d.queue))...)
	}
	for _, l := range trip {
		l.found, l.err = found[l.key], err
		close(l.done)
	}
	d.running = len(d.queue) > 0
	return d.running
}
