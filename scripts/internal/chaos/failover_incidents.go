//go:build unix

package main

import (
	"context"
	"errors"
	"time"
)

const (
	// maxLostSpan bounds the time for which the nodes write in vain, after a node has joined in it.
	maxLostSpan = 2 * time.Second
	// maxLateness keeps a late witness well within the grace.
	maxLateness = failoverGrace / 3
)

// An incident is something that happens to a database. What is written between mark and strike is lost.
type incident struct {
	name     string
	promotes bool
	mark     func(*site) error // nil if nothing is lost
	strike   func(*site) error
}

const (
	lossyPromotion = "promotions with a loss"
	switchover     = "clean switchovers"
	restoredDump   = "dumps restored"
	restoredFiles  = "files restored"
)

var promotion = incident{
	lossyPromotion, true,
	func(s *site) error { return s.pair.BeginLoss() },
	func(s *site) error { return s.pair.Failover() },
}

var incidents = []incident{
	promotion,
	{restoredDump, false, func(s *site) error { return s.pair.Primary.Dump(s.address) }, loadDump},
	promotion,
	{switchover, true, nil, func(s *site) error { return s.pair.Switchover() }},
	promotion,
	{restoredFiles, false, func(s *site) error { return s.pair.Primary.Backup() }, restoreFiles},
}

func loadDump(s *site) error {
	s.pair.Front.Cut()
	defer s.pair.Front.Heal()
	return s.pair.Primary.LoadDump(s.address)
}

func restoreFiles(s *site) error {
	return errors.Join(s.pair.DropReplica(), s.pair.Primary.Restore(), s.pair.Primary.Start())
}

// survive puts the site through an incident. Beside the residents, of which one comes late, there
// is a node that joined during the loss and a brand-new one. It returns how long after the store
// was back all of them served again.
func (s *site) survive(ctx context.Context, event incident) (pause time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	upTo := func(d time.Duration) time.Duration { return time.Duration(s.rng.Int64N(int64(d))) }
	late, lateness := s.nodes[s.rng.IntN(residentNodes)].links[0], upTo(maxLateness)

	if s.pair.Replica == nil {
		if err := s.pair.AddReplica(); err != nil {
			return 0, err
		}
	}
	if event.mark != nil {
		if err := event.mark(s); err != nil {
			return 0, err
		}
	}
	if err := s.addNode(ctx); err != nil {
		return 0, err
	}
	if err := s.awaitService(ctx); err != nil {
		return 0, err
	}
	sleep(ctx, upTo(maxLostSpan))

	late.Cut()
	if err := event.strike(s); err != nil {
		return 0, err
	}
	back := time.Now()
	defer time.AfterFunc(lateness, late.Heal).Stop()
	if err := s.addNode(ctx); err != nil {
		return 0, err
	}
	if err := s.awaitService(ctx); err != nil {
		return 0, err
	}
	pause = time.Since(back)
	late.Heal()
	return pause, s.removeVisitors(ctx)
}
