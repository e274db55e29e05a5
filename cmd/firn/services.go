package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/shortcode"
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

// nodeConfig adds the services to the config of a node's IDs.
func (s services) nodeConfig(ids coordinator.Config) cluster.NodeConfig {
	log := ids.Log
	if s.blocklist.wordCount > 0 {
		log.Info().Int("words", s.blocklist.wordCount).Msg("read the blocklist")
	} else if s.blocklist.Blocklist != nil {
		log.Warn().Msg("the file of --blocklist has no words; only the built-in ones are skipped")
	}
	return cluster.NodeConfig{IDs: ids, KeyRetention: s.onceRetention, Codes: shortcode.Config{
		Blocklist: s.blocklist.Blocklist,
		OnCrowded: func(space string) { log.Warn().Str("space", space).Msg("a code space " + crowdedAdvice) },
	}}
}
