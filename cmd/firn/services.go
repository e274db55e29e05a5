package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server"
)

func serviceFlags() []cli.Flag {
	return []cli.Flag{
		valueFlag("blocklist", "", "a `FILE` of further words that new codes must not contain, one a line"),
		valueFlag("once-retention", "24h", "the `DURATION` that a finished idempotency key is remembered for"),
	}
}

// services are the settings of what a node serves beside IDs.
type services struct {
	blocklist     blocklist
	onceRetention time.Duration
}

func (r *flagReader) services(choice storeChoice) services {
	if r.IsSet("once-retention") && choice.db == (database{}) {
		r.refuse(errors.New("--once-retention needs --db, as ZooKeeper keeps no idempotency keys"))
	}
	return services{
		blocklist:     read(r, "blocklist", blocklist{}, loadBlocklist),
		onceRetention: read(r, "once-retention", once.DefaultRetention, parseRetention),
	}
}

func parseRetention(text string) (time.Duration, error) {
	retention, err := parseDuration(text)
	if err == nil && (retention < time.Millisecond || retention > once.MaxRetention) {
		err = fmt.Errorf("%.40q is out of range: want 1ms to %.0fh", text, once.MaxRetention.Hours())
	}
	return retention, err
}

// open returns a backend that lacks only IDs. None of it calls a store before it is used.
func (s services) open(stores stores, log zerolog.Logger) (backend server.Backend, closeAll func(), err error) {
	database := stores.pinnedDatabase()
	if database != nil {
		backend.Once, err = once.NewKeeper(database, once.KeeperConfig{
			Retention:    s.onceRetention,
			OnSweepError: func(err error) { log.Warn().Err(err).Msg("cannot delete expired idempotency keys just now") },
		})
		if err != nil {
			return server.Backend{}, nil, err
		}
	}
	if s.blocklist.wordCount > 0 {
		log.Info().Int("words", s.blocklist.wordCount).Msg("read the blocklist")
	} else if s.blocklist.Blocklist != nil {
		log.Warn().Msg("the file of --blocklist has no words; only the built-in ones are skipped")
	}
	catalog := stores.counters(func(message string) { log.Warn().Msg(message) })
	backend.Counters = segment.NewAllocator(catalog, segment.Config{OnChange: logCounterChanges(log)})
	backend.Codes = shortcode.NewService(catalog, shortcode.Config{
		Vault:     database,
		Blocklist: s.blocklist.Blocklist,
		OnCrowded: func(space string) { log.Warn().Str("space", space).Msg("a code space " + crowdedAdvice) },
	})
	return backend, func() {
		backend.Counters.Close()
		backend.Codes.Close()
		if backend.Once != nil {
			backend.Once.Close()
		}
	}, nil
}
