package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator"
)

// Racers share clients in pairs, to race both within a client and between clients.
const racers = 6

func (s *suite) race(run func(racer int, store coordinator.Store) error) {
	s.Helper()
	s.wantErr(raceClients(s.connect, run), nil)
}

func raceClients[Client any](connect func() Client, run func(racer int, store Client) error) error {
	var group errgroup.Group
	start := make(chan struct{})
	for pair := range racers / 2 {
		store := connect()
		for i := range 2 {
			group.Go(func() error {
				<-start
				return run(2*pair+i, store)
			})
		}
	}
	close(start)
	return group.Wait()
}

func racingInits(s *suite) {
	seen := make([]coordinator.Snapshot, racers)
	s.race(func(racer int, store coordinator.Store) (err error) {
		if _, err := store.Now(s.Context()); err != nil {
			return err
		}
		if err := store.Init(s.Context(), func(parent int64) []byte { return fmt.Appendf(nil, "%d by %d", parent, racer) }); err != nil {
			return err
		}
		seen[racer], err = store.Read(s.Context(), nil)
		return err
	})
	final := s.list()
	for _, got := range seen {
		if got.Parent != final.Parent || !bytes.Equal(got.Identity, final.Identity) || !bytes.HasPrefix(got.Identity, parentAsIdentity(got.Parent)) {
			s.Errorf("a racer saw %q under %d; the store has %q under %d", got.Identity, got.Parent, final.Identity, final.Parent)
		}
	}
}

func racingCreates(s *suite) {
	const limit = 40
	s.init()
	won := make([][]coordinator.Entry, racers)
	s.race(func(racer int, store coordinator.Store) error {
		for range limit + 1 {
			entry, err := store.Create(s.Context(), "same", fmt.Append(nil, racer), limit)
			if errors.Is(err, coordinator.ErrPoolFull) {
				return nil
			} else if err != nil {
				return err
			}
			won[racer] = append(won[racer], entry)
		}
		return errors.New("the pool never filled")
	})
	all := slices.Concat(won...)
	slices.SortFunc(all, func(a, b coordinator.Entry) int { return int(a.Worker - b.Worker) })
	if len(all) != limit || all[limit-1].Worker != limit-1 {
		s.Fatalf("want workers 0 to %d, got %+v", limit-1, all)
	}
	s.wantEntries(s.list().Entries, all...)
}

// racingSwaps appends a byte to two records at once, so a lost or half-made update shows in their lengths.
func racingSwaps(s *suite) {
	const winsEach = 8
	s.init()
	a, b := s.create("a", ""), s.create("b", "")
	var acknowledged atomic.Int64
	s.race(func(_ int, store coordinator.Store) error {
		// A racer loses only to another's win, which bounds its tries.
		for wins, tries := 0, 0; wins < winsEach; tries++ {
			atLeast := acknowledged.Load()
			if _, err := store.Now(s.Context()); err != nil {
				return err
			}
			snapshot, err := store.Read(s.Context(), []string{a.Key, b.Key})
			if err != nil {
				return err
			}
			for i, entry := range snapshot.Entries {
				if int64(len(entry.Data)) < atLeast || tries > racers*winsEach {
					return fmt.Errorf("try %d read %+v after %d acknowledged swaps", tries, entry, atLeast)
				}
				snapshot.Entries[i].Data = append(snapshot.Entries[i].Data, '+')
			}
			if _, err = store.Swap(s.Context(), snapshot.Entries); err == nil {
				acknowledged.Add(1)
				wins++
			} else if !errors.Is(err, coordinator.ErrConflict) {
				return err
			}
		}
		return nil
	})
	for _, entry := range []*coordinator.Entry{&a, &b} {
		entry.Version += racers * winsEach
		entry.Data = bytes.Repeat([]byte("+"), racers*winsEach)
	}
	s.wantEntries(s.list().Entries, a, b)
}

func createAt(s *suite) {
	numbered, ok := s.store.(coordinator.NumberedStore)
	if !ok {
		s.Skip("not a NumberedStore")
	}
	if _, err := numbered.CreateAt(s.Context(), 1, []byte("x")); err == nil {
		s.Fatal("CreateAt worked without a parent")
	}
	s.init()
	winners := make(chan coordinator.Entry, racers)
	s.race(func(racer int, store coordinator.Store) error {
		entry, err := store.(coordinator.NumberedStore).CreateAt(s.Context(), 1, fmt.Append(nil, racer))
		if err == nil {
			winners <- entry
		} else if !errors.Is(err, coordinator.ErrConflict) {
			return err
		}
		return nil
	})
	if next := s.read().NextWorker; len(winners) != 1 || next != 0 {
		s.Fatalf("%d racers won and the next worker is %d, want 1 and 0", len(winners), next)
	}
	below, chosen := s.create("a", "x"), <-winners
	_, err := s.store.Create(s.Context(), "a", []byte("x"), 2)
	s.wantErr(err, coordinator.ErrPoolFull)
	above := s.create("a", "x")
	if below.Worker != 0 || chosen.Worker != 1 || above.Worker != 2 {
		s.Fatalf("got workers %d, %d and %d, want 0, 1 and 2", below.Worker, chosen.Worker, above.Worker)
	}
	s.wantEntries(s.list().Entries, below, chosen, above)
}
