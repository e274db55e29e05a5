package numbering

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// Home is the store that holds a cluster's counters.
type Home struct {
	// Store is not behind the fence, so each write to it goes through Gate. For a node, that is a *fence.Watch.
	Store Store
	Gate  fence.Gate
}

// Store is any of firn's stores.
type Store interface {
	fence.Store
	segment.Finder
}

// Locate finds the home. With pin set, it also makes that the counters' place for good.
type Locate func(ctx context.Context, pin bool) (Home, error)

var errNeedsDatabase = remedy.Attach(fmt.Errorf("%w: keyed tags need a database, and this cluster keeps its counters in ZooKeeper; "+
	"if it has none yet, give it a database, and otherwise move them to one", errors.ErrUnsupported), remedy.MoveCounters)

func (h Home) books() (base.Books, error) {
	if books, ok := h.Store.Base().(base.Books); ok {
		return books, nil
	}
	return nil, errNeedsDatabase
}

// series is a definition with what it takes to act on it.
type series struct {
	serial.Definition
	printer *serial.Printer
	// clockSlack is how far ahead of the store's clock a node's may be.
	clockSlack time.Duration
}

// mayHaveBegun reports whether any node can have drawn from a period by a time on the store's clock.
func (s series) mayHaveBegun(period serial.Date, byMs int64) bool {
	return period <= s.printer.Period(s.printer.Date(time.UnixMilli(byMs).Add(s.clockSlack)))
}

// openPeriod creates the counter of a tag that is not keyed, unless it exists.
func (s series) openPeriod(ctx context.Context, home Home, period serial.Date) error {
	// One guard covers the reading and the write, so no fence comes between them.
	err := home.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		root, err := segment.Read(ctx, home.Store, RootName(s.Name))
		if err != nil {
			return s.explainRoot(err)
		}
		counter := segment.Tag{Name: periodName(s.Name, period), Next: s.Start, Step: s.Step, Delta: 1, Strict: s.Strict}
		if lastMs := home.Gate.LastLossMs(); lastMs == 0 || s.mayHaveBegun(period, lastMs) {
			counter.Next = addCapped(s.Start, root.Next)
		}
		return home.Store.CreateTag(ctx, counter)
	})
	if errors.Is(err, segment.ErrTagExists) {
		return nil
	}
	return err
}

// explainRoot keeps a missing root from passing for a tag that only needs creating.
func (s series) explainRoot(err error) error {
	if errors.Is(err, segment.ErrUnknownTag) {
		return fmt.Errorf("%w: the counter %s was deleted, so which numbers of tag %s are used is unknown; restore the store from a backup",
			base.ErrIncompatible, RootName(s.Name), s.Name)
	}
	return err
}

func (s series) exhausted() error {
	return fmt.Errorf("%w: tag %s has too few numbers left below %d", segment.ErrExhausted, s.Name, s.printer.End())
}

// addCapped adds two numbers that are not negative, and stops at the greatest int64.
func addCapped(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
