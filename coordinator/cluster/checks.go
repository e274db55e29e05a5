package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
)

const (
	// promptAnswer is the most that a silent database can add to the start of a node on ZooKeeper.
	promptAnswer = 500 * time.Millisecond

	checkTimeout      = 5 * time.Second
	firstCheckPause   = 100 * time.Millisecond
	longestCheckPause = 3 * time.Second
)

// checkLeases delivers an error if the node leases from ZooKeeper and its database's other users do
// not. It returns once that is known, or a store has failed or been slow; the check then goes on
// until the context ends.
func (s *Stores) checkLeases(ctx context.Context, background *sync.WaitGroup, config coordinator.Config) <-chan error {
	if s.zooKeeper == nil || s.database == nil {
		return nil
	}
	refused := make(chan error, 1)
	prompt, stopWaiting := context.WithTimeout(ctx, promptAnswer)
	defer stopWaiting()
	warnOnce := config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	background.Go(func() {
		keepTrying(ctx, func(attempt context.Context) bool {
			defer stopWaiting()
			err := placement.PinLeasesToZooKeeper(attempt, s.zooKeeper, s.database, config.Datacenter)
			if errors.Is(err, placement.ErrLeasedElsewhere) {
				refused <- err
			} else if err != nil && ctx.Err() == nil {
				warnOnce.Warn().Err(err).Msg("cannot check yet that the database's other nodes lease from this ZooKeeper; serving IDs meanwhile")
				return false
			}
			return true
		})
	})
	<-prompt.Done()
	return refused
}

// warnOfRisks logs the ways in which the database can forget, as soon as it answers.
func (s *Stores) warnOfRisks(ctx context.Context, log zerolog.Logger) {
	if s.database == nil {
		return
	}
	keepTrying(ctx, func(attempt context.Context) bool {
		description, err := s.database.Base().Describe(attempt)
		for _, risk := range description.Risks {
			log.Warn().Str("risk", risk).Msg("the database can forget what it acknowledged")
		}
		return err == nil // the watch logs an outage
	})
}

// keepTrying calls try, with a deadline and ever less often, until it is done or the context ends.
func keepTrying(ctx context.Context, try func(context.Context) (done bool)) {
	for pause := firstCheckPause; ; pause = min(2*pause, longestCheckPause) {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		done := try(attempt)
		if cancel(); done || !sleep(ctx, pause) {
			return
		}
	}
}
