//go:build unix

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// The tests here follow docs/guides/failover.md and docs/reference/recovery.md, and take their commands from there.

func TestManualOnRestoring(t *testing.T) {
	t.Parallel()
	for name, newStore := range manualStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newManualCluster(newStore(t))
			kept, gone := c.add("kept"), c.add("gone")
			c.serve(kept, gone)
			c.backUp()
			c.serve(kept, gone)

			// One of the two hosts is lost with the store.
			kept.stop()
			gone.kill()
			c.restore()
			must(t, kept.Start(bounded(t)))
			c.awaitStoreState("in_doubt")
			c.wantFencedRoutes(kept)
			printed := c.run(manualCommands(t, "Recover")...)
			must(t, lacks(regexp.MustCompile(" +").ReplaceAllString(printed, " "),
				"\nsigned kept\n", "\nnot signed gone\n", "\nlost 2", "no signature from gone", "\nrecovered ", "wrote to "))
			if password := regexp.MustCompile(`:([^:/]+)@`).FindStringSubmatch(c.flags[1]); password != nil && strings.Contains(printed, password[1]) {
				t.Errorf("the password was printed:\n%s", printed)
			}
			c.serve(kept)

			// Both are lost, so nothing remembers what the backup lacks.
			kept.kill()
			c.restore()
			c.run(manualCommands(t, "Choosing a gap")...)
			c.serve(c.add("new"))
		})
	}
}

func (c *manualCluster) wantFencedRoutes(n *node) {
	c.t.Helper()
	requests := []harness.Request{get("/seq/orders"), get("/range/orders"), post("/codes/invites", "")}
	if c.flags[0] == "--db" {
		requests = append(requests, post("/once/pay/1", ""), keyed(get("/id"), "k"))
	}
	for _, request := range requests {
		if answer := ask(c.t, n, request, http.StatusServiceUnavailable, `"store_fenced"`); answer.Header.Get("Retry-After") == "" {
			c.t.Errorf("%+v got no Retry-After", request)
		}
	}
	keepAskingFor(c.t, n, get("/status"), http.StatusOK, `"state":"in_doubt"`, `"unsigned":["gone"]`, `"error":{"code":"store_fenced"`)
	keepAskingFor(c.t, n, get("/id"), http.StatusOK)
}

func TestManualOnFailingOver(t *testing.T) {
	t.Parallel()
	pair := storetest.NewPair(t, storetest.StartRedis)
	address, err := pair.CreateURL()
	must(t, err)
	c := newManualCluster(newManualStore(t, "db", address))
	a, b := c.add("a"), c.add("b")
	c.serve(a, b)
	must(t, pair.BeginLoss())
	c.serve(a, b)
	must(t, pair.Failover())
	finished := regexp.MustCompile(`(?s)\nstate +open\n.*\nlost +2`)
	must(t, storetest.Until(bounded(t), func() error {
		if printed := c.run(manualCommands(t, "Failover")...); !finished.MatchString(printed) {
			return lacks(printed, finished.String())
		}
		return nil
	}))
	c.serve(a, b)
}

func TestManualOnAWipe(t *testing.T) {
	t.Parallel()
	zk := storetest.NewZooKeeper(t, 1)
	c := newManualCluster(newManualStore(t, "zk", zk.Addr()))
	n := c.add("web")
	c.serve(n)
	must(t, zk.Servers[0].Wipe())
	must(t, zk.Servers[0].Start())
	n.awaitLost()
	refusal := ask(t, n, get("/seq/orders"), http.StatusServiceUnavailable, `"cluster_lost"`)
	n.stop()

	id := regexp.MustCompile(`--forget-cluster (\w+)`).FindStringSubmatch(string(refusal.Body))[1]
	command := os.Expand(manualCommands(t, "After a wipe")[0], func(string) string { return id })
	must(t, n.Start(bounded(t), strings.Fields(strings.ReplaceAll(command, `"`, ""))[2:]...))
	c.awaitStoreState("in_doubt")
	c.run(manualCommands(t, "Recover")...)
	c.serve(n)
}

func TestManualOnAWipedDatabaseBesideZooKeeper(t *testing.T) {
	zk, folder := newCluster(t, 1), t.TempDir()
	store := newManualStore(t, "db", "sqlite://"+folder+"/db/firn.db", "FIRN_ZK="+zk.zk.Addr())
	store.flags = append(store.flags, zk.flags()...)
	must(t, os.Mkdir(folder+"/db", 0o700))
	c := newManualCluster(store)
	n := c.add("web")
	c.serve(n)
	n.stop()
	must(t, os.RemoveAll(folder+"/db"))
	must(t, os.Mkdir(folder+"/db", 0o700))

	zk.zkCli("delete", zk.root+"/pins/counters")
	n.start()
	c.awaitStoreState("in_doubt")
	c.run(manualCommands(t, "Recover")...)
	c.serve(n)
}
