package register

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	callTimeout = 2 * time.Second
	// patienceInOutage is how long a look-up waits to learn if a space has records, once that has failed.
	patienceInOutage = 50 * time.Millisecond
)

// Node is the [shortcode.Register] of a node that has a database.
type Node struct {
	database Store
	watch    *fence.Watch
	pin      func(context.Context) error
	explain  func(error) error
	spaces   sync.Map // a *nodeSpace for each name
}

// NewNode calls no store. pin makes the database the cluster's, and explain words a refusal by the fence.
func NewNode(database fence.Store, watch *fence.Watch, pin func(context.Context) error, explain func(error) error) *Node {
	return &Node{database: Store{database, watch}, watch: watch, pin: pin, explain: explain}
}

type nodeSpace struct {
	*Node
	name    string
	reads   group.Queue[recordCall]
	updates group.Queue[recordCall]

	inUse    atomic.Bool
	unusedAt atomic.Pointer[time.Time] // when the last look that found no records began
	failure  atomic.Pointer[error]     // of the last look
	looking  singleflight.Group
}

type recordCall struct {
	code   shortcode.Code
	update func(shortcode.Record, time.Time) (shortcode.Record, error)
	// The results.
	record shortcode.Record
	err    error
}

func (n *Node) space(name string) *nodeSpace {
	known, found := n.spaces.Load(name)
	if !found {
		s := &nodeSpace{Node: n, name: name}
		s.reads.Trip, s.reads.Lanes, s.reads.MaxCalls = s.readAll, 2, recordsPerWrite
		s.updates.Trip, s.updates.Lanes, s.updates.MaxCalls = s.updateAll, 1, recordsPerWrite // each trip locks the book
		known, _ = n.spaces.LoadOrStore(name, s)
	}
	return known.(*nodeSpace)
}

func (n *Node) now() time.Time {
	if nowMs, known := n.watch.StoreClock(); known {
		return time.UnixMilli(nowMs).UTC()
	}
	return time.Now()
}

// InUse implements [shortcode.Register].
func (n *Node) InUse(ctx context.Context, space string) (bool, error) {
	s, asked := n.space(space), time.Now()
	// A shared look may have begun too long before this call, and then a second is needed.
	for !s.inUse.Load() {
		if at := s.unusedAt.Load(); at != nil && asked.Sub(*at) < unusedFor {
			return false, nil
		} else if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		var gaveUp <-chan time.Time
		failure := s.failure.Load()
		if failure != nil && *failure != nil {
			gaveUp = time.After(patienceInOutage)
		}
		select {
		case look := <-s.looking.DoChan("", s.lookForRecords):
			if look.Err != nil {
				return false, look.Err
			}
		case <-gaveUp:
			return false, *failure
		case <-ctx.Done():
		}
	}
	return true, nil
}

func (s *nodeSpace) lookForRecords() (none any, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	began := time.Now()
	_, err := segment.Read(ctx, s.database, RecordsTag(s.name))
	if err == nil {
		s.inUse.Store(true)
	} else if errors.Is(err, segment.ErrUnknownTag) {
		s.unusedAt.Store(&began)
		err = nil
	}
	s.failure.Store(&err)
	return none, err
}

// Record implements [shortcode.Register].
func (n *Node) Record(ctx context.Context, space string, code shortcode.Code) (shortcode.Record, time.Time, error) {
	call, err := n.space(space).reads.Do(ctx, recordCall{code: code})
	return call.record, n.now(), n.explain(err)
}

func (s *nodeSpace) readAll(ctx context.Context, calls []*recordCall, _ bool) error {
	codes := make([]shortcode.Code, len(calls))
	for i, call := range calls {
		codes[i] = call.code
	}
	records, err := s.database.readRecords(ctx, s.name, codes)
	for i, record := range records {
		calls[i].record = record
	}
	return err
}

// UpdateRecord implements [shortcode.Register].
func (n *Node) UpdateRecord(ctx context.Context, space string, code shortcode.Code, update func(shortcode.Record, time.Time) (shortcode.Record, error)) (shortcode.Record, error) {
	if err := n.pin(ctx); err != nil {
		return shortcode.Record{}, err
	}
	call, err := n.space(space).updates.Do(ctx, recordCall{code: code, update: update})
	if err != nil {
		return shortcode.Record{}, n.explain(err)
	}
	return call.record, call.err
}

// updateAll writes a record even if it is unchanged. So the retry of a redemption is durable and noted
// too, though the first try may have died before it was either.
func (s *nodeSpace) updateAll(ctx context.Context, calls []*recordCall, _ bool) error {
	names := make([]string, len(calls))
	for i, call := range calls {
		names[i] = rowName(call.code)
	}
	return afterNotice(func(waited bool) error {
		return s.watch.DoAndJot(ctx, FactPrefix+s.name, func(ctx context.Context) ([]byte, error) {
			changed, err := editPage(ctx, s.database, s.name, names, waited, func(p *page) error {
				now := s.now()
				for i, call := range calls {
					call.apply(p, names[i], now)
				}
				return nil
			})
			return encodeFact(changed), err
		})
	})
}

// apply fails alone, and then changes nothing.
func (c *recordCall) apply(p *page, name string, now time.Time) {
	var old recordRow
	if old, c.err = p.get(name); c.err == nil {
		c.record, c.err = c.update(old.record(), now)
	}
	if c.err == nil {
		p.put(name, old, old.followedBy(c.record))
	}
}

// NextToReuse implements [shortcode.Register].
func (n *Node) NextToReuse(ctx context.Context, space string, cooldown time.Duration, limit int) ([]int64, error) {
	return n.database.Base().(base.Rows).EndedCodes(ctx, space, n.now().Add(-cooldown).UnixMilli(), limit)
}

// BarFromReuse implements [shortcode.Register].
func (n *Node) BarFromReuse(ctx context.Context, space string, numbers []int64, isBlocked func(int64) bool) (kept []int64, _ error) {
	batches, err := n.database.readSpans(ctx, space)
	if err != nil {
		return nil, err
	}
	records, err := n.database.readRecords(ctx, space, codesOf(numbers))
	if err != nil {
		return nil, n.explain(err)
	}
	var barred []int64
	for i, number := range numbers {
		if _, batched := batches.batchOf(number); batched || isBlocked(number) || records[i].Revoked || !records[i].RedeemedAt.IsZero() {
			barred = append(barred, number)
		} else {
			kept = append(kept, number)
		}
	}
	return kept, n.explain(n.database.endForGood(ctx, space, barred))
}

// codesOf leaves out their text.
func codesOf(numbers []int64) []shortcode.Code {
	codes := make([]shortcode.Code, len(numbers))
	for i, number := range numbers {
		codes[i].Number = number
	}
	return codes
}

// Tally implements [shortcode.Register].
func (n *Node) Tally(ctx context.Context, space string) (shortcode.Tally, error) {
	tally, err := n.database.Tally(ctx, space)
	return tally, n.explain(err)
}
