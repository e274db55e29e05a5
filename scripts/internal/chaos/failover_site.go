//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

const (
	// residentNodes run from start to end. The other nodes visit for one incident.
	residentNodes = 3
	failoverGrace = 5 * time.Second
)

// site is one database with its replica, and the nodes that use it.
type site struct {
	options
	database
	binary harness.Binary
	dir    string
	rng    *rand.Rand
	tally  *failoverTally

	pair    *storetest.Pair
	address string        // the database's URL
	nodes   []*loadedNode // the residents first
	added   int
}

// start returns once the residents serve. Call close even if it fails.
func (s *site) start(ctx context.Context) (err error) {
	if s.pair, err = storetest.StartPair(s.database.start); err != nil {
		return err
	}
	if s.address, err = s.pair.CreateURL(); err != nil {
		return err
	}
	for _, words := range []string{
		"tag create plain --step 100", "tag create strict --strict", "code create invites", "code create links --kind stored",
	} {
		if output, err := s.binary.Command(append(strings.Fields(words), "--db", s.address)...).CombinedOutput(); err != nil {
			return fmt.Errorf("firn %s: %w: %s", words, err, output)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range residentNodes {
		if err := s.addNode(ctx); err != nil {
			return err
		}
	}
	return s.awaitService(ctx)
}

// addNode starts a node with a new name and an empty data folder, and puts it under load at once.
func (s *site) addNode(ctx context.Context) error {
	link, err := storetest.StartProxy(s.pair.Front.Addr())
	if err != nil {
		return err
	}
	n := &loadedNode{node: node{links: []*storetest.Proxy{link}}, tally: s.tally}
	s.nodes, s.added = append(s.nodes, n), s.added+1
	address, err := link.URL(s.address)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, "node-")
	if err != nil {
		return err
	}
	// The lease is short enough for the workers that sit one out to come back during a long run.
	flags := []string{"--db", address, "--heartbeat", "500ms", "--lease", "5m"}
	if !harness.UsesReleased() { // which has no such flag
		flags = append(flags, "--failover-grace", failoverGrace.String())
	}
	if n.Node, err = harness.NewNode(s.binary, dir, fmt.Sprint("node-", s.added), flags...); err != nil {
		return err
	}
	if err := n.Start(ctx); err != nil {
		return n.blame(err)
	}
	n.startLoad()
	return nil
}

// awaitService waits until every node has served every kind of value since the call.
func (s *site) awaitService(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	since := time.Now()
	for _, n := range s.nodes {
		if err := storetest.Until(ctx, func() error { return n.servedSince(since) }); err != nil {
			return n.blame(err)
		}
	}
	return nil
}

// removeVisitors stops all nodes but the residents, cleanly.
func (s *site) removeVisitors(ctx context.Context) (err error) {
	for _, n := range s.nodes[residentNodes:] {
		n.stopLoad()
		err = errors.Join(err, n.blame(n.Stop(ctx)), n.close())
	}
	s.nodes = s.nodes[:residentNodes]
	return err
}

func (s *site) close() (err error) {
	for _, n := range s.nodes {
		err = errors.Join(err, n.close())
	}
	if s.pair != nil {
		err = errors.Join(err, s.pair.Close())
	}
	return err
}
