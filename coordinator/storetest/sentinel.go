package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Sentinel is a Redis Sentinel that knows one primary by the name "ids", and needs no other's
// consent to replace it. It does so only when a test says so.
type Sentinel struct{ *Database }

// sentinelConfig waits an hour before it takes a primary for dead, so that a busy machine causes no failover,
// and before it mends a replica, so that one that was cut off stays so.
const sentinelConfig = `sentinel monitor ids 127.0.0.1 %d 1
sentinel auth-pass ids %s
sentinel down-after-milliseconds ids 3600000
sentinel failover-timeout ids 3600000
`

// NewSentinel starts Debian's redis-sentinel for a primary, with TLS if that has it. Start any replica
// first. It skips or fails the test as [NewZooKeeper] does.
func NewSentinel(tb testing.TB, primary *Database) *Sentinel {
	tb.Helper()
	d, primaryPort := &Database{password: rand.Text()}, primary.port
	if primary.tls != nil {
		ports, err := freePorts(1)
		Require(tb, err)
		primaryPort = primary.tls.port
		d.tls = &serverTLS{port: ports[0], flags: append(primary.tls.redisFlags(ports[0]), "--tls-replication", "yes")}
	}
	d.engine = &engine{
		name:    "Sentinel",
		program: func() (string, error) { return exec.LookPath("redis-sentinel") },
		configure: func(d *Database) error {
			return os.WriteFile(filepath.Join(d.dir, "sentinel.conf"), fmt.Appendf(nil, sentinelConfig, primaryPort, primary.password), 0o600)
		},
		command: func(d *Database, program string) *exec.Cmd {
			return exec.Command(program, filepath.Join(d.dir, "sentinel.conf"),
				"--bind", "127.0.0.1", "--port", fmt.Sprint(d.port), "--dir", d.dir, "--requirepass", d.password)
		},
		ping: func(_ context.Context, d *Database) error { return d.redisDo("PING").Err() },
	}
	d, err := setUp(d, nil)
	return &Sentinel{closedWithTest(tb, d, err)}
}

// URL turns a URL of the primary into one that leads through this Sentinel and through other addresses.
func (s *Sentinel) URL(tb testing.TB, address string, others ...string) string {
	tb.Helper()
	u, err := url.Parse(address)
	Require(tb, err)
	own := s.Addr()
	if s.tls != nil {
		own = loopback(s.tls.port)
	}
	return fmt.Sprintf("%s+sentinel://%s@%s/ids%s?sentinel_password=%s", u.Scheme, u.User, strings.Join(append(others, own), ","), u.Path, s.password)
}

// AwaitReplica waits until the Sentinel knows a replica that it can promote.
func (s *Sentinel) AwaitReplica() error {
	return waitFor("the Sentinel to find a replica", func() (bool, error) {
		replicas, err := s.redisDo("SENTINEL", "REPLICAS", "ids").Result()
		return strings.Contains(fmt.Sprint(replicas), "flags slave ") && strings.Contains(fmt.Sprint(replicas), "master-link-status ok"), err
	})
}

// Failover starts to promote the replica, whatever the state of the primary. One that is running
// goes on taking writes for some seconds.
func (s *Sentinel) Failover() error {
	_, err := s.redisCommand("SENTINEL", "FAILOVER", "ids")
	return err
}
