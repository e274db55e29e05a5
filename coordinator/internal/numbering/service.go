package numbering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"golang.org/x/time/rate"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

const (
	callTimeout   = 2 * time.Second
	newsInterval  = time.Second
	sweepInterval = 30 * time.Minute
)

// Config sets up a Service.
type Config struct {
	// Locate gives a home whose Gate is a *fence.Watch.
	Locate Locate
	// Counters are the home's, behind its fence.
	Counters segment.Source
	// MaxClockAhead is how far this host's clock may be from the store's, either way.
	MaxClockAhead time.Duration
	Now           func() time.Time
	// ExplainFence gives a refusal by the fence its code.
	ExplainFence func(error) error
	OnChange     func(counter string, err error)
	Log          zerolog.Logger
}

// Service is a node's [serial.Issuer]. It calls no store until it is first asked for a tag.
type Service struct {
	config   Config
	counters *segment.Allocator
	home     atomic.Pointer[nodeHome] // set before known
	known    atomic.Pointer[catalog]
	lookUps  group.Queue[lookUp]
	pace     *rate.Limiter
	failure  atomic.Pointer[error] // of the last look-up
}

type nodeHome struct {
	Home
	watch *fence.Watch
}

// New returns a service, which the caller must Run and then Close.
func New(config Config) *Service {
	s := &Service{
		config: config, counters: segment.NewAllocator(config.Counters, segment.Config{OnChange: config.OnChange}),
		pace: rate.NewLimiter(lookUpsPerSecond, lookUpsPerSecond),
	}
	s.lookUps.Trip, s.lookUps.Lanes, s.lookUps.MaxCalls = s.lookUpAll, 1, callsPerLookUp
	return s
}

// Run follows the store's news, and deletes expired refs, until the context ends.
func (s *Service) Run(ctx context.Context) {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() { every(ctx, sweepInterval, func() { s.Sweep(ctx) }) })
	every(ctx, newsInterval, func() {
		if s.known.Load() != nil {
			_ = s.refresh(ctx, lookUp{}, callTimeout) // the watch reports a store that does not answer
		}
	})
}

func every(ctx context.Context, pause time.Duration, work func()) {
	for {
		select {
		case <-time.After(pause):
			work()
		case <-ctx.Done():
			return
		}
	}
}

// Sweep deletes the expired refs of the tags that this node has used.
func (s *Service) Sweep(ctx context.Context) {
	for _, t := range s.usedTags() {
		if t.Keep == 0 {
			continue
		}
		if err := t.sweepRefs(ctx); err != nil && ctx.Err() == nil {
			s.config.Log.Warn().Err(err).Str("tag", t.Name).Msg("cannot delete expired refs just now")
		}
	}
}

// Discard drops the numbers that are reserved and not yet handed out.
func (s *Service) Discard() { s.counters.Discard() }

// Close ends the fetches under way.
func (s *Service) Close() { s.counters.Close() }

func (s *Service) usedTags() []*tag {
	known := s.known.Load()
	if known == nil {
		return nil
	}
	tags := slices.DeleteFunc(slices.Collect(maps.Values(known.tags)), func(t *tag) bool { return !t.used.Load() || t.damage != nil })
	slices.SortFunc(tags, func(a, b *tag) int { return cmp.Compare(a.Name, b.Name) })
	return tags
}

// Status implements [serial.Issuer].
func (s *Service) Status() (statuses []serial.Status) {
	for _, t := range s.usedTags() {
		status := serial.Status{Definition: t.Definition, Served: t.served.Load()}
		if failure := t.failure.Load(); failure != nil {
			status.Err = *failure
		}
		status.Secret = nil
		statuses = append(statuses, status)
	}
	return statuses
}

// explain marks an error of the store's own as [segment.ErrUnavailable].
func (s *Service) explain(err error) error {
	err = s.config.ExplainFence(err)
	if _, worded := errors.AsType[*coordinator.UnavailableError](err); err == nil || worded {
		return err
	}
	for _, known := range []error{segment.ErrUnavailable, segment.ErrInvalid, segment.ErrExhausted, segment.ErrMovedBack, segment.ErrOverloaded, serial.ErrRefReused} {
		if errors.Is(err, known) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", segment.ErrUnavailable, err)
}
