//go:build unix

package e2e

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

func testNothingLost(t *testing.T, start startServer) {
	pair := storetest.NewPair(t, start)
	restart := func() error {
		pair.Primary.Kill()
		return pair.Primary.Start()
	}
	t.Run("SwitchoverAndRestart", func(t *testing.T) {
		f := newFleet(t, endlessGrace, databaseOf(t, pair)...)
		a, b := f.start("a"), f.start("b")
		f.keepServingIDs(a, b)
		for _, outage := range []struct {
			name  string
			cause func() error
		}{{"switchover", pair.Switchover}, {"restart", restart}} {
			f.reserve(a, b)
			must(t, outage.cause())
			ended := time.Now()
			f.awaitService(a, b)
			t.Logf("both nodes served %s after the %s", time.Since(ended).Round(time.Millisecond), outage.name)
		}
		f.awaitRecovery(a, b, f.start("newcomer"))
	})
	t.Run("PowerCut", func(t *testing.T) {
		cutPower(newFleet(t, shortGrace, databaseOf(t, pair)...), pair.Primary.Kill, pair.Primary.Start)
	})
}

func testNothingLostOnZooKeeper(t *testing.T) {
	zk := storetest.NewZooKeeper(t, 3)
	t.Run("Elections", func(t *testing.T) {
		f := newFleet(t, endlessGrace, "--zk", zk.Addr(), "--zk-root", "/elections")
		a, b := f.start("a"), f.start("b")
		f.keepServingIDs(a, b)
		for range 3 {
			leader, err := zk.Leader()
			must(t, err)
			leader.Kill()
			f.reserve(a, b)
			must(t, zk.Start())
		}
		f.awaitRecovery(a, b)
		for _, n := range []*node{a, b} {
			if fence, lines := n.awaitFence("open"), n.logged("store_fenced"); fence.Raised != 0 || len(lines) != 0 {
				t.Errorf("an election raised a fence on %s: %+v, %q", n.Name, fence, lines)
			}
		}
	})
	t.Run("PowerCut", func(t *testing.T) {
		cutPower(newFleet(t, shortGrace, "--zk", zk.Addr(), "--zk-root", "/power"), zk.Kill, zk.Start)
	})
}

func testPowerCutOnSQLite(t *testing.T) {
	f := newFleet(t, shortGrace, "--db", "sqlite://"+t.TempDir()+"/firn.db")
	cutPower(f, func() {}, func() error { return nil }) // this store lives in the nodes
}

// cutPower kills a durable store and all its nodes, and brings them back as after a reboot.
func cutPower(f *fleet, killStore func(), startStore func() error) {
	nodes := []*node{f.start("a"), f.start("b")}
	f.reserve(nodes...)
	killStore()
	for _, n := range nodes {
		n.kill()
		// A journal in another file is distrusted, as one from another boot is.
		before := n.DataDir() + ".before"
		must(f.t, errors.Join(os.Rename(n.DataDir(), before), os.CopyFS(n.DataDir(), os.DirFS(before))))
	}
	must(f.t, startStore())
	for _, n := range nodes {
		f.launch(n)
	}
	f.awaitRecovery(nodes...)
}
