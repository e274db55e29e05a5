package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/daemon"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/server"
)

// embeddedLease is short because a local file has no outage to ride out.
const embeddedLease = 10 * time.Second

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
		Flags:  slices.Concat(serveFlags(), flags.Stores(), flags.Layout()),
		Action: serve,
	}
}

func serveFlags() []cli.Flag {
	return []cli.Flag{
		cli.ValueFlag("listen", flags.DefaultAddress, "the `ADDRESS` to serve HTTP on; port 0 picks a free one"),
		cli.ValueFlag("drain", "0s", "the `DURATION` to go on serving after SIGTERM, with /readyz failing"),
		cli.ValueFlag("idle-timeout", "2m", "the `DURATION` that a connection may wait for its next request; keep it above your load balancer's"),
		cli.ValueFlag("max-header-bytes", "16384", "the `NUMBER` of bytes allowed in a request's line and headers, from 4096 to 262144"),

		cli.ValueFlag("name", "hostname:port", "the node's `NAME`, a label that uniqueness does not depend on"),
		cli.ValueFlag("datacenter", "0", "the datacenter's `NUMBER`, for layouts with that field"),
		cli.ValueFlag("above", "", "your greatest `ID` so far; the node refuses to start if its IDs would not be greater"),
		cli.ValueFlag("worker-id", "", "a fixed worker `NUMBER`, or \"ordinal\" for the one that ends the host's name; embedded store only"),
		cli.ValueFlag("workers", "1", "the `NUMBER` of worker IDs to issue from"),
		cli.ValueFlag("spares", "1", "the `NUMBER` of worker IDs to hold for a clock rollback"),
		cli.ValueFlag("lease", "1h, or 10s with the embedded store", "the `DURATION` that workers are reserved for, and so that a store outage may last"),
		cli.ValueFlag("heartbeat", "3s, or a third of a shorter lease", "the `DURATION` between renewals"),
		cli.ValueFlag("rollback-wait", "5ms", "the `DURATION` of the longest clock rollback to wait out"),
		cli.ValueFlag("on-rollback", "spare", "the `POLICY` for a longer rollback: spare, continue or reject"),
		flags.MaxClockAhead("the `DURATION` that the clock may be ahead of the store's"),
		flags.FailoverGrace(),
		cli.ValueFlag("forget-cluster", "", "the `ID` of a cluster that is gone, whose journal may be discarded"),

		blocklistFlag(),
		cli.ValueFlag("once-retention", "24h", "the `DURATION` that a finished idempotency key is remembered for"),

		cli.ValueFlag("tokens-file", "", "a `FILE` of lines from firn token new; requests then need a token"),
		cli.ValueFlag("tls-cert", "", "a PEM `FILE` with the certificate and its chain, to serve HTTPS"),
		cli.ValueFlag("tls-key", "", "a PEM `FILE` with the key of --tls-cert"),
		cli.ValueFlag("rate-limit", "none", "the `NUMBER` of requests a second for each token, or else each address"),
		cli.ValueFlag("code-miss-limit", "20", "the `NUMBER` of failed code look-ups a minute for each address, or none"),
		cli.ValueFlag("token-miss-limit", "1000, or a given --code-miss-limit", "the same `NUMBER` for each token, or none"),
		cli.ValueFlag("trusted-proxies", "none", "the `NETWORKS` of proxies whose X-Forwarded-For names the caller, such as 10.0.0.0/8,::1"),

		cli.ValueFlag("log-level", "info", "the least `LEVEL` to log: debug, info, warn or error"),
		cli.SwitchFlag("access-log", "log every request"),
	}
}

func serve(c *cli.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // before anything slow, since an unhandled SIGHUP ends the process
	log := daemon.NewLogger(cli.Read(c, "log-level", zerolog.InfoLevel, parseLevel))
	config := daemon.Config{Stores: flags.ReadStores(c), PortInName: !c.IsSet("name"), Hangups: hangups}
	config.Embedded = !c.IsSet("zk") && flags.SQLitePath(config.Stores.Database) != ""
	config.Node.IDs = readIDs(c, config.Embedded)
	if c.IsSet("above") {
		config.Above = new(cli.Read(c, "above", 0, parseID))
	}
	if c.IsSet("once-retention") && config.Stores.Database == "" {
		c.Refuse(errors.New("--once-retention needs --db, as ZooKeeper keeps no idempotency keys"))
	}
	config.Blocklist = cli.Read(c, "blocklist", daemon.Blocklist{}, daemon.LoadBlocklist)
	config.Node.KeyRetention = cli.Read(c, "once-retention", once.DefaultRetention, cli.DurationBetween(time.Millisecond, once.MaxRetention))
	config.Server = server.Options{
		Listen:         cli.Read(c, "listen", flags.DefaultAddress, parseListen),
		Drain:          cli.Read(c, "drain", 0, cli.ParseDuration),
		IdleTimeout:    cli.Read(c, "idle-timeout", 0, cli.DurationBetween(time.Second, 24*time.Hour)),
		MaxHeaderBytes: cli.Read(c, "max-header-bytes", 0, parseHeaderBytes),
		Tokens:         cli.Read(c, "tokens-file", nil, server.LoadTokens),
		RateLimit:      max(0, cli.Read(c, "rate-limit", 0, cli.ParseRate)),
		TokenMissLimit: cli.Read(c, "token-miss-limit", 0, cli.ParseRate),
		CodeMissLimit:  cli.Read(c, "code-miss-limit", 0, cli.ParseRate),
		TrustedProxies: cli.Read(c, "trusted-proxies", nil, parseNetworks),
		AccessLog:      c.Bool("access-log"),
		Version:        c.App.Version,
		Log:            log,
	}
	config.Certificate, config.ReloadCertificate = flags.ReadCertificate(c, "tls")
	if c.Err() != nil {
		return c.Err()
	}
	return daemon.Run(c.Context, config)
}

// readIDs returns a valid config, which lacks only the log and what depends on the bound address.
func readIDs(c *cli.Context, embedded bool) coordinator.Config {
	config := coordinator.DefaultConfig()
	if embedded {
		config.Lease = embeddedLease
	}
	if c.IsSet("worker-id") {
		if !embedded {
			c.Refuse(errors.New("--worker-id is for the embedded store only, as a cluster's store numbers the workers: leave it out"))
		}
		config.WorkerID = new(cli.Read(c, "worker-id", 0, daemon.ParseWorkerID))
		config.Spares, config.OnRollback = 0, coordinator.PolicyContinue
	}
	config.Name = cli.Read(c, "name", config.Name, cli.ParseText)
	config.Layout, config.EpochChosen = flags.ReadIssuingLayout(c), c.IsSet("epoch")
	config.Datacenter = cli.Read(c, "datacenter", config.Datacenter, cli.ParseNumber)
	config.Workers = cli.Read(c, "workers", config.Workers, cli.ParseNumber)
	config.Spares = cli.Read(c, "spares", config.Spares, cli.ParseNumber)
	config.Lease = cli.Read(c, "lease", config.Lease, cli.ParseDuration)
	config.Heartbeat = cli.Read(c, "heartbeat", min(config.Heartbeat, config.Lease/3), cli.ParseDuration)
	config.RollbackWait = cli.Read(c, "rollback-wait", config.RollbackWait, cli.ParseDuration)
	config.OnRollback = cli.Read(c, "on-rollback", config.OnRollback, cli.ParseText)
	config.MaxClockAhead = flags.ReadMaxClockAhead(c)
	config.FailoverGrace = flags.ReadFailoverGrace(c)
	dataDir, err := flags.DataDir(c)
	c.Refuse(err)
	config.DataDir = dataDir
	config.ForgetCluster = cli.Read(c, "forget-cluster", "", cli.ParseText)
	c.Refuse(config.Validate())
	return config
}

func parseListen(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%.60q is not an address: want one such as %s, [::1]:8080 or :8080", text, flags.DefaultAddress)
	}
	return text, nil
}

func parseHeaderBytes(text string) (int, error) {
	bytes, err := strconv.Atoi(text)
	if err != nil || bytes < 4<<10 || bytes > 256<<10 {
		return 0, fmt.Errorf("%.40q is not a size: want a number from 4096 to 262144", text)
	}
	return bytes, nil
}

func parseNetworks(text string) (networks []netip.Prefix, err error) {
	if text == "none" {
		return nil, nil
	}
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		network, err := netip.ParsePrefix(field)
		if address, notAddress := netip.ParseAddr(field); notAddress == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%.60q is not an address or a network: want ones such as 10.0.0.0/8,::1", field)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func parseLevel(text string) (zerolog.Level, error) {
	level, err := zerolog.ParseLevel(text)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return 0, fmt.Errorf("%.40q is not a level: want debug, info, warn or error", text)
	}
	return level, nil
}

func blocklistFlag() cli.Flag {
	return cli.ValueFlag("blocklist", "", "a `FILE` of further words that new codes must not contain, one a line")
}
