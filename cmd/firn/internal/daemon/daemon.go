// Package daemon runs a node: it wires the stores, the node and the server together, reloads
// credentials at SIGHUP, and stops at SIGINT or SIGTERM.
package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/server"
)

// softMemoryLimit makes Go collect garbage sooner. Without it, the memory of a node with thousands of
// connections could double. It is above what the server's limits allow to be in use.
func softMemoryLimit(hasTLS bool) (bytes int64) {
	if hasTLS {
		return 352 << 20
	}
	return 192 << 20
}

// Config says how to run a node. Its log is that of Server.
type Config struct {
	Stores    cluster.Config
	Node      cluster.NodeConfig
	Server    server.Options
	Blocklist Blocklist
	// Above, unless nil, is an ID that the layout must have passed already.
	Above *snowflake.ID
	// Embedded means that the leases are in an SQLite file.
	Embedded bool
	// PortInName adds the port that was bound to the node's name.
	PortInName bool
	// Certificate, unless nil, is served over TLS, and ReloadCertificate gives its replacement.
	Certificate       *tls.Certificate
	ReloadCertificate func() (*tls.Certificate, error)
	// Hangups has a value for each SIGHUP.
	Hangups <-chan os.Signal
}

// Run serves until it is told to stop, or the node fails. It binds the port, opens the stores and
// claims workers in that order, so that a start that fails uses up no worker ID.
func Run(ctx context.Context, config Config) error {
	log, ids := config.Server.Log, &config.Node.IDs
	config.Stores.Log, ids.Log, config.Node.Codes = log, log, codesConfig(config.Blocklist, log)
	if err := ids.Layout.CheckTime(time.Now()); err != nil {
		return fmt.Errorf("%w; check the clock, or give another --epoch", err)
	}
	if config.Above != nil {
		if err := checkAbove(*config.Above, ids.Layout, time.Now()); err != nil {
			return err
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit(config.Certificate != nil))
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stopOnSignal(stop, log)
	credentials := credentials{tokens: config.Server.Tokens, loadCertificate: config.ReloadCertificate, log: log}
	if config.Certificate != nil {
		credentials.use(config.Certificate)
		config.Server.TLS = credentials.tlsConfig()
	}
	go credentials.reloadAt(config.Hangups)

	config.Server.Advise = advice.For
	listener, err := server.New(config.Server)
	if err != nil {
		return fmt.Errorf("cannot serve on --listen: %w", err)
	}
	defer listener.Close()
	bound, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		return err
	}
	ids.IP, ids.Port = reachableIP(bound.Addr()).String(), fmt.Sprint(bound.Port())
	if config.PortInName {
		ids.Name += ":" + ids.Port
	}

	stores, err := cluster.Open(config.Stores)
	if err != nil {
		return err
	}
	defer stores.Close()
	node, err := stores.Join(config.Node)
	if err != nil {
		return err
	}
	defer release(node, log)
	logStart(config, bound, stores.Addresses())

	backend := server.Backend{
		IDs: node.IDs, Counters: node.Counters, Serials: node.Serials, Codes: node.Codes, Once: node.Keys,
		Fences: node.Fences, Database: node.Database, CheckStores: node.CheckStores,
		Workers: func(ctx context.Context) ([]coordinator.WorkerInfo, error) {
			return coordinator.ListWorkers(ctx, stores.Workers())
		},
	}
	served := make(chan error, 1)
	go func() { served <- listener.Run(ctx, backend) }()
	select {
	case err = <-served:
	case err = <-node.Failed():
	}
	return err
}

func codesConfig(blocklist Blocklist, log zerolog.Logger) shortcode.Config {
	if blocklist.wordCount > 0 {
		log.Info().Int("words", blocklist.wordCount).Msg("read the blocklist")
	} else if blocklist.all != nil {
		log.Warn().Msg("the file of --blocklist has no words; only the built-in ones are skipped")
	}
	return shortcode.Config{
		Blocklist: blocklist.all,
		OnCrowded: func(space string) { log.Warn().Str("space", space).Msg("a code space " + advice.CrowdedSpace) },
	}
}

func logStart(config Config, bound netip.AddrPort, stores []string) {
	options := config.Server
	line := options.Log.Info().Stringer("address", bound).Str("name", config.Node.IDs.Name).Str("store", stores[0])
	if len(stores) > 1 {
		line.Str("database", stores[1])
	}
	line.Bool("tls", options.TLS != nil).Bool("tokens", options.Tokens != nil).Str("version", options.Version).Msg("listening")
	if config.Embedded {
		options.Log.Warn().Msg("with the embedded store, IDs are unique on this host only; give every host of a cluster the same --zk or --db")
	}
}

func release(node *cluster.Node, log zerolog.Logger) {
	if err := node.Close(); err != nil {
		log.Warn().Err(err).Msg("stopped without giving the workers back; they stay reserved until a restart resumes them or their lease ends")
	}
}

// stopOnSignal calls stop at the first SIGINT or SIGTERM. The second ends the process, which is as
// safe as any crash.
func stopOnSignal(stop func(), log zerolog.Logger) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		log.Info().Stringer("signal", <-signals).Msg("stopping; a second signal stops at once")
		stop()
		log.Warn().Stringer("signal", <-signals).Msg("stopping at once")
		os.Exit(1)
	}()
}
