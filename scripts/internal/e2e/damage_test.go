//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func (n *node) awaitLog(words string) {
	n.t.Helper()
	must(n.t, storetest.Until(bounded(n.t), func() error {
		if len(n.logged(words)) == 0 {
			return errors.New("the log lacks: " + words)
		}
		return nil
	}))
}

func (n *node) journalPath() string {
	n.t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.DataDir(), "journals", "*"))
	if err != nil || len(paths) != 1 {
		n.t.Fatalf("want one journal, got %v, %v", paths, err)
	}
	return paths[0]
}

func TestStrangeZnodesUnderForeverStopNoNode(t *testing.T) {
	c := newCluster(t, 1)
	// With 8 worker IDs, a newcomer has to read the others' records.
	flags := []string{"--layout", "time:41,worker:3,seq:12"}
	old := c.start("old", flags...)
	finish := old.keepAsking()
	const leafRecord = `{"ip":"10.0.0.9","port":"8080","timestamp":1567733700834}`
	forever := c.root + "/forever/"
	c.zkCli("create", "-s", forever+"garbage-", "{not json")             // worker 2
	c.zkCli("create", "-s", forever+"10.0.0.9:8080-", leafRecord)        // worker 3
	c.zkCli("create", "-s", forever+"locked-", "{}", "digest:a:b:cdrwa") // worker 4, unreadable
	c.zkCli("create", forever+"notes")                                   // uses up number 5
	c.awaitHeartbeats(old)

	newcomer := newNode(t, "newcomer", c.flags(append(flags, "--spares", "0")...)...).start()
	newcomer.fetch(1000)
	status, err := newcomer.Status(t.Context())
	must(t, err)
	if len(status.Workers) != 1 || status.Workers[0] != 6 {
		t.Errorf("the newcomer has the workers %v, want 6", status.Workers)
	}
	finish()
	old.stop()
	old.start().fetch(1000)
	wantUnique(t, old, newcomer)
}

func TestDamagedJournalIsIgnored(t *testing.T) {
	c := newCluster(t, 1)
	for name, damage := range map[string]func([]byte) []byte{
		"torn":   func(journal []byte) []byte { return journal[:len(journal)/2] },
		"zeroed": func(journal []byte) []byte { return make([]byte, len(journal)) },
		"one bit flipped": func(journal []byte) []byte {
			journal[bytes.Index(journal, []byte(`"mark":`))+len(`"mark":1`)] ^= 1
			return journal
		},
	} {
		c.run(name, func(t *testing.T, c cluster) {
			n := c.start("web")
			worker := n.fetch(1000)
			n.kill()
			journal, err := os.ReadFile(n.journalPath())
			must(t, err)
			must(t, os.WriteFile(n.journalPath(), damage(journal), 0o600))
			next := n.start().fetch(1000)
			n.awaitLog("ignoring the journal")
			if next == worker {
				t.Errorf("worker %d was resumed, though nothing says how far it was used", worker)
			}

			// The journal is whole again.
			n.kill()
			n.start().wantWorker(next)
			wantUnique(t, n)
		})
	}
}
