//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

const (
	// The nodes hold 10 of this layout's 16 worker IDs, so those that they give up are soon reused.
	layoutSpec = "time:41,worker:4,seq:12"
	// lease is shorter than the longest faults, so that nodes meet their ceilings.
	lease         = 4 * time.Second
	heartbeat     = 250 * time.Millisecond
	maxClockAhead = 5 * time.Second
	// patience bounds each wait for a node.
	patience = time.Minute
)

var roles = []struct {
	name  string
	flags []string
}{
	{"spare", []string{"--on-rollback", "spare"}},
	{"continue", []string{"--on-rollback", "continue"}},
	{"reject", []string{"--on-rollback", "reject"}},
	{"three-workers", []string{"--on-rollback", "spare", "--workers", "3"}},
}

type cluster struct {
	dir    string
	layout snowflake.Layout
	zk     *storetest.ZooKeeper
	nodes  []*node
}

type node struct {
	*harness.Node
	links []*storetest.Proxy // its own way to each ZooKeeper server
	// generation counts its changes of name. Only the lane that restarts nodes touches it.
	generation int
}

func (n *node) nameFlag() string { return fmt.Sprintf("--name=%s-%d", n.Name, n.generation) }

// start returns once every node is ready. Call close even if it fails.
func (c *cluster) start(ctx context.Context) (err error) {
	if c.layout, err = snowflake.ParseLayout(layoutSpec); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "firn-chaos-"); err != nil {
		return err
	}
	binary, err := harness.Build(ctx, c.dir)
	if err != nil {
		return err
	}
	if c.zk, err = storetest.StartZooKeeper(3); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, role := range roles {
		if err := c.addNode(ctx, binary, role.name, role.flags); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) addNode(ctx context.Context, binary harness.Binary, name string, flags []string) (err error) {
	n := &node{}
	c.nodes = append(c.nodes, n)
	var addresses []string
	for _, server := range c.zk.Servers {
		link, err := storetest.StartProxy(server.Addr())
		if err != nil {
			return err
		}
		n.links, addresses = append(n.links, link), append(addresses, link.Addr())
	}
	dir := filepath.Join(c.dir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	n.Node, err = harness.NewNode(binary, dir, name, slices.Concat(flags, []string{
		"--zk", strings.Join(addresses, ","), "--layout", layoutSpec, "--lease", lease.String(),
		"--heartbeat", heartbeat.String(), "--max-clock-ahead", maxClockAhead.String(),
	})...)
	if err != nil {
		return err
	}
	if err := n.Start(ctx, n.nameFlag()); err != nil {
		return n.blame(err)
	}
	return n.blame(n.WaitReady(ctx))
}

func (c *cluster) close() (err error) {
	for _, n := range c.nodes {
		if n.Node != nil {
			err = errors.Join(err, n.Close())
		}
		for _, link := range n.links {
			link.Close()
		}
	}
	if c.zk != nil {
		err = errors.Join(err, c.zk.Close())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// blame adds the node's name and the end of its log to an error, if there is one.
func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	const shownLines = 40
	var tail strings.Builder
	log := n.Log()
	for _, line := range log[max(0, len(log)-shownLines):] {
		tail.WriteString("\n  " + line.Text)
	}
	return fmt.Errorf("node %s: %w; its log ends:%s", n.Name, err, &tail)
}
