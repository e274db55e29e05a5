package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/coordinator/zkstore" //nolint:depguard // a program, like cmd, chooses its store
)

const startPatience = 30 * time.Second

var httpClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: usualConnections}}

// server is a process that listens on loopback, pinned to the server's core.
type server struct {
	address string
	// startup is the time from the start of the process to its first good answer.
	startup time.Duration
	cmd     *exec.Cmd
	exited  chan struct{}
}

func (s *server) url(path string) string { return "http://" + s.address + path }

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // fails only if it has gone already
	<-s.exited
}

// startFirn starts a node in a new cluster, unless the flags name a --zk-root.
func (r *rig) startFirn(ctx context.Context, flags ...string) (*server, error) {
	if !slices.Contains(flags, "--zk-root") {
		flags = append(flags, "--zk-root", "/"+r.newName())
	}
	return r.startNode(ctx, append(flags, "--zk", r.zooKeeper.Addr())...)
}

// startNode starts a node on the store that the flags name.
func (r *rig) startNode(ctx context.Context, flags ...string) (*server, error) {
	return r.startProgram(ctx, r.firnPath(), flags...)
}

func (r *rig) startProgram(ctx context.Context, program string, flags ...string) (*server, error) {
	name, ready := r.newName(), issuesIDs
	if slices.Contains(flags, "--tokens-file") {
		ready = answers("/readyz")
	}
	return r.start(ctx, ready, func(address string) []string {
		return append([]string{
			program, "serve", "--listen", address, "--name", name, "--data-dir", filepath.Join(r.dir, name),
		}, flags...)
	})
}

// start runs a command on a free port, and waits until it is ready. The server lasts until the end
// of the section.
func (r *rig) start(ctx context.Context, ready func(*server) error, command func(address string) []string) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{address: listener.Addr().String(), exited: make(chan struct{})}
	listener.Close()

	var log bytes.Buffer
	s.cmd = pinned(ctx, r.serverCore, command(s.address)...)
	s.cmd.Stdout, s.cmd.Stderr = &log, &log
	s.cmd.Env = environWithoutFlags()
	began := time.Now()
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait() // an early exit shows as requests that fail
	}()
	r.servers = append(r.servers, s)

	for err = ready(s); err != nil; err = ready(s) {
		select {
		case <-s.exited:
			return nil, fmt.Errorf("%s did not get ready: %w; it logged:\n%s", s.cmd, err, &log)
		case <-time.After(time.Millisecond):
		}
		if time.Since(began) > startPatience {
			s.kill()
		}
	}
	s.startup = time.Since(began)
	return s, nil
}

func environWithoutFlags() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FIRN_") })
}

func (r *rig) stopServers() {
	for _, s := range r.servers {
		s.kill()
	}
	r.servers = nil
}

var issuesIDs = answers("/id")

func answers(path string) func(*server) error {
	return func(s *server) error {
		_, err := get(s.url(path))
		return err
	}
}

func get(url string) (string, error) {
	response, err := httpClient.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// converse sends a line to a plain TCP server, and returns all that it says before it hangs up.
func converse(address, line string) (string, error) {
	conn, err := net.DialTimeout("tcp", address, httpClient.Timeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(httpClient.Timeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, line); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// embedNodes starts nodes in this process one after another, each with a ZooKeeper session of its
// own. Calling leave releases their workers.
func (r *rig) embedNodes(ctx context.Context, root string, count int, config coordinator.Config) (nodes []*coordinator.Node, leave func() error, err error) {
	var closers []func() error
	leave = func() (err error) {
		for _, closeNode := range closers {
			err = errors.Join(err, closeNode())
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for len(nodes) < count {
		store, err := zkstore.Open(zkstore.Config{Servers: r.zooKeeper.Addr(), Root: root})
		if err != nil {
			return nil, nil, errors.Join(err, leave())
		}
		config.Name = r.newName()
		node, err := coordinator.Start(store, config)
		if err != nil {
			return nil, nil, errors.Join(err, store.Close(), leave())
		}
		nodes = append(nodes, node)
		closers = append(closers, node.Close, store.Close)
		if err := awaitWorkers(ctx, node, config.Workers); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("node %d of %d: %w", len(nodes), count, err), leave())
		}
	}
	return nodes, leave, nil
}

// awaitWorkers goes beyond readiness, for which one worker is enough.
func awaitWorkers(ctx context.Context, node *coordinator.Node, workers int) error {
	if err := node.WaitReady(ctx); err != nil {
		return err
	}
	return storetest.Until(ctx, func() error {
		if held := len(node.Status().Workers); held < workers {
			return fmt.Errorf("it holds %d of %d workers", held, workers)
		}
		return nil
	})
}

func distinctWorkers(nodes []*coordinator.Node) int {
	active := map[int64]bool{}
	for _, node := range nodes {
		for _, worker := range node.Status().Workers {
			active[worker] = true
		}
	}
	return len(active)
}
