//go:build unix

package e2e

import (
	"fmt"
	"io"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/pkg/snowflake"
)

// testBesideLiveLeaf plays Leaf nodes that join between firn's and rewrite their records, with no
// version check, while firn's nodes start, crash and stop.
func testBesideLiveLeaf(t *testing.T, c cluster) {
	conn, _, err := zk.Connect([]string{c.zk.Addr()}, patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	defer conn.Close()
	create := func(path string, data []byte, flags int32) string {
		created, err := conn.Create(path, data, flags, zk.WorldACL(zk.PermAll))
		must(t, err)
		return created
	}
	record := func() []byte {
		return fmt.Appendf(nil, `{"ip":"10.0.0.9","port":"8080","timestamp":%d}`, time.Now().UnixMilli())
	}
	create(c.root, nil, 0)
	create(c.root+"/forever", nil, 0)

	writes := map[string]int32{} // by path
	rewrite := func() {
		for path := range writes {
			stat, err := conn.Set(path, record(), -1)
			must(t, err)
			if writes[path]++; stat.Version != writes[path] {
				t.Fatalf("%s has version %d after %d writes of Leaf's", path, stat.Version, writes[path])
			}
		}
	}
	var nodes []*node
	for i := range 3 {
		writes[create(fmt.Sprintf("%s/forever/10.0.0.9:808%d-", c.root, i), record(), zk.FlagSequence)] = 0
		nodes = append(nodes, c.start(fmt.Sprint("firn-", i), "--layout", "leaf"))
		rewrite()
	}
	for _, end := range []func(){nodes[0].kill, nodes[0].stop} {
		nodes[0].fetch(100)
		end()
		rewrite()
		nodes[0].start()
		c.awaitHeartbeats(nodes...)
		rewrite()
	}

	workers, err := c.workers()
	must(t, err)
	leafs := slices.DeleteFunc(workers, func(w worker) bool { return w.State != "foreign" })
	if len(leafs) != len(writes) {
		t.Fatalf("want %d records of Leaf's, got %+v", len(writes), leafs)
	}
	layout, err := snowflake.ParseLayout("leaf")
	must(t, err)
	for _, n := range nodes {
		n.fetch(100)
		for _, id := range n.issued {
			parts, err := layout.Decode(id)
			must(t, err)
			if slices.ContainsFunc(leafs, func(w worker) bool { return w.Worker == parts.Worker }) {
				t.Fatalf("%s issued %s on Leaf's worker %d", n.Name, id, parts.Worker)
			}
		}
	}
	wantUnique(t, nodes...)
}
