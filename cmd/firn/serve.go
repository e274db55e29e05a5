package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/server"
)

// softMemoryLimitBytes makes Go collect garbage sooner on a node with thousands of connections, whose
// memory it would otherwise let double. What is in use is bounded by the server's limits.
const softMemoryLimitBytes = 176 << 20

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "Run a node",
		Description: `SIGINT or SIGTERM stops the node and gives its workers back. A second one stops it at once.
SIGHUP reloads --tokens-file, --tls-cert and --tls-key.

Examples:
  firn serve
  firn serve --listen 0.0.0.0:8080 --zk zk1:2181,zk2:2181,zk3:2181
  FIRN_DB=postgres://firn:password@db/firn firn serve
  firn serve --config /etc/firn/firn.yaml
  firn serve --layout js53 --data-dir /var/lib/firn`,
		Flags: slices.Concat(
			[]cli.Flag{
				valueFlag("listen", defaultListen, "the `ADDRESS` to serve HTTP on; port 0 picks a free one"),
				valueFlag("drain", "0s", "the `DURATION` to go on serving after SIGTERM, with /readyz failing"),
			},
			storeFlags(), layoutFlags(), nodeFlags(), serviceFlags(), securityFlags(), logFlags(),
		),
		Action: serve,
	}
}

// serve checks, binds, opens the store and claims, in that order, so that a start that fails uses
// up no worker ID.
func serve(c *cli.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // first of all, since it would end the process
	flags := flagReader{Context: c}
	choice := flags.store()
	config := flags.nodeConfig(choice)
	services := flags.services(choice)
	log := config.Log
	options := server.Options{
		Listen:    read(&flags, "listen", defaultListen, parseListen),
		Drain:     read(&flags, "drain", 0, parseDuration),
		AccessLog: c.Bool("access-log"),
		Version:   c.App.Version,
		Log:       log,
	}
	credentials := flags.secure(&options)
	if flags.err != nil {
		return flags.err
	}
	if err := config.Layout.CheckTime(time.Now()); err != nil {
		return fmt.Errorf("%w; check the clock, or give another --epoch", err)
	}

	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimitBytes)
	}

	ctx, stop := context.WithCancel(c.Context)
	defer stop()
	stopOnSignal(stop, log)
	go credentials.reloadAt(hangups, log)

	listener, err := server.New(options)
	if err != nil {
		return err
	}
	defer listener.Close()
	bound, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		return err
	}
	config.IP, config.Port = reachableIP(bound.Addr()).String(), fmt.Sprint(bound.Port())
	if !c.IsSet("name") {
		config.Name += ":" + config.Port
	}

	stores, err := choice.open(cluster.Config{Log: log})
	if err != nil {
		return err
	}
	defer stores.Close()
	node, err := stores.Join(services.nodeConfig(config))
	if err != nil {
		return err
	}
	defer release(node, log)
	backend := server.Backend{
		IDs: node.IDs, Counters: node.Counters, Codes: node.Codes, Once: node.Keys, Fences: node.Fences,
		Workers: func(ctx context.Context) ([]coordinator.WorkerInfo, error) {
			return coordinator.ListWorkers(ctx, stores.Workers())
		},
	}

	addresses := stores.Addresses()
	listening := log.Info().Stringer("address", bound).Str("name", config.Name).Str("store", addresses[0])
	if len(addresses) > 1 {
		listening.Str("database", addresses[1])
	}
	listening.Bool("tls", options.TLS != nil).Bool("tokens", options.Tokens != nil)
	listening.Str("version", c.App.Version).Msg("listening")
	if choice.isEmbedded() {
		log.Warn().Msg("with the embedded store, IDs are unique on this host only; give every host of a cluster the same --zk or --db")
	}

	served := make(chan error, 1)
	go func() { served <- listener.Run(ctx, backend) }()
	select {
	case err = <-served:
	case err = <-node.Failed():
	}
	return err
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
		os.Exit(exitFailure)
	}()
}
