package main

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/cmd/firn/internal/placement"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/redisstore"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	// promptAnswer is the most that a silent database can add to the start of a node on ZooKeeper.
	promptAnswer = 500 * time.Millisecond

	checkTimeout      = 5 * time.Second
	firstCheckPause   = 100 * time.Millisecond
	longestCheckPause = 3 * time.Second
)

// stores are those that the flags name. One of the two may be nil.
type stores struct {
	zooKeeper store
	database  databaseStore
}

// open creates an SQLite file that is missing, and waits for no server.
func (c storeChoice) open(log zerolog.Logger) (stores, error) {
	var opened stores
	if c.db != (database{}) {
		db, err := c.db.open()
		if err != nil {
			return stores{}, err
		}
		opened.database = db
	}
	if c.zk.Servers != "" {
		c.zk.Log = log
		zooKeeper, err := zkstore.Open(c.zk)
		if err != nil {
			opened.close()
			return stores{}, err
		}
		opened.zooKeeper = zooKeeper
	}
	return opened, nil
}

// openExisting is for administration, where a missing store means a wrong flag.
func (c storeChoice) openExisting(log zerolog.Logger) (stores, error) {
	if err := c.db.checkExists("give the --zk, --db or --data-dir of the nodes"); err != nil {
		return stores{}, err
	}
	return c.open(log)
}

func (s stores) close() {
	for _, opened := range []store{s.zooKeeper, s.database} {
		if opened != nil {
			_ = opened.Close() // all that was acknowledged is durable already
		}
	}
}

// workers returns the store of the worker records, for administration.
func (s stores) workers() coordinator.Store {
	if s.zooKeeper != nil {
		return s.zooKeeper
	}
	return s.database
}

// leases returns the store that a node claims from.
func (s stores) leases(datacenter int64) coordinator.Store {
	if s.zooKeeper != nil {
		return s.zooKeeper
	}
	return placement.LeasesInDatabase(s.database, datacenter)
}

// counters returns the store of the counters and code spaces.
func (s stores) counters(note func(message string)) shortcode.Catalog {
	if s.zooKeeper == nil {
		return s.database
	}
	return placement.Counters(s.zooKeeper, s.database, note)
}

// pinnedDatabase returns the store of stored codes and idempotency keys, or nil if there is none.
func (s stores) pinnedDatabase() placement.Database {
	if s.zooKeeper == nil || s.database == nil {
		return s.database
	}
	return placement.ClusterDatabase(s.zooKeeper, s.database)
}

// checkLeases delivers an error if the node leases from ZooKeeper and its database's other users do
// not. It returns once that is known, or a store has failed or been slow; the check then goes on
// until the context ends.
func (s stores) checkLeases(ctx context.Context, datacenter int64, log zerolog.Logger) <-chan error {
	if s.zooKeeper == nil || s.database == nil {
		return nil
	}
	refused := make(chan error, 1)
	prompt, stopWaiting := context.WithTimeout(ctx, promptAnswer)
	defer stopWaiting()
	warnOnce := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	go keepTrying(ctx, func(attempt context.Context) bool {
		defer stopWaiting()
		err := placement.PinLeasesToZooKeeper(attempt, s.zooKeeper, s.database, datacenter)
		if errors.Is(err, placement.ErrLeasedElsewhere) {
			refused <- err
		} else if err != nil && ctx.Err() == nil {
			warnOnce.Warn().Err(err).Msg("cannot check yet that the database's other nodes lease from this ZooKeeper; serving IDs meanwhile")
			return false
		}
		return true
	})
	<-prompt.Done()
	return refused
}

// warnOfRisks logs the ways in which a Redis can forget, as soon as it answers.
func (s stores) warnOfRisks(ctx context.Context, log zerolog.Logger) {
	redis, ok := s.database.(*redisstore.Store)
	if !ok {
		return
	}
	warnOnce := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	keepTrying(ctx, func(attempt context.Context) bool {
		risks, err := redis.Risks(attempt)
		if err != nil && ctx.Err() == nil {
			warnOnce.Warn().Err(err).Msg("cannot check yet that Redis keeps what it acknowledges")
		}
		for _, risk := range risks {
			log.Warn().Str("risk", risk).Msg("this Redis can forget, and firn would then repeat values")
		}
		return err == nil
	})
}

// keepTrying calls try, with a deadline and ever less often, until it is done or the context ends.
func keepTrying(ctx context.Context, try func(context.Context) (done bool)) {
	for pause := firstCheckPause; ; pause = min(2*pause, longestCheckPause) {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		done := try(attempt)
		if cancel(); done {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
