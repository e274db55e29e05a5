//go:build unix

package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
)

// Node is one host that runs `firn serve`. Its name, data folder and clock outlive its processes.
// Its methods are safe for concurrent use once Start has been called, except Start, Use and Close.
type Node struct {
	Name string
	// Env is added to the environment of the processes.
	Env []string
	// HTTPS, unless nil, is the client for a node that has TLS.
	HTTPS *http.Client

	binary  Binary
	dir     string
	flags   []string
	clock   clock
	current atomic.Pointer[process]
}

type process struct {
	command *exec.Cmd
	log     logBuffer
	address atomic.Pointer[string]
	exited  chan struct{}
}

// NewNode prepares a host in dir, which must exist. The flags are added to those that give it its
// name, its data folder and a free port on loopback.
func NewNode(binary Binary, dir, name string, flags ...string) (*Node, error) {
	clock, err := newClock(filepath.Join(dir, "clock"))
	if err != nil {
		return nil, err
	}
	return &Node{Name: name, binary: binary, dir: dir, flags: flags, clock: clock}, nil
}

// Use makes later processes run another binary, as an upgrade or a downgrade does.
func (n *Node) Use(binary Binary) { n.binary = binary }

// Command prepares any firn command, free of the FIRN_ variables of whoever runs the harness.
func (b Binary) Command(args ...string) *exec.Cmd {
	command := exec.Command(string(b), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "FIRN_") })
	command.SysProcAttr = dieWithParent()
	return command
}

// Start runs a new process and returns once it listens, which may be before it is ready. Its port
// differs from that of the last one. The flags are for this process only.
func (n *Node) Start(ctx context.Context, flags ...string) error {
	p := &process{exited: make(chan struct{})}
	p.command = n.binary.Command(slices.Concat([]string{
		"serve", "--listen", "127.0.0.1:0", "--name", n.Name, "--data-dir", n.DataDir(),
	}, n.flags, flags)...)
	p.command.Env = slices.Concat(p.command.Env, n.Env, []string{clockVariable + "=" + n.clock.path})
	p.command.Stderr = &p.log
	if err := p.command.Start(); err != nil {
		return err
	}
	n.current.Store(p)
	go func() {
		_ = p.command.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	return n.await(ctx, func() error {
		for _, line := range p.log.lines() {
			if line.Message == "listening" {
				p.address.Store(&line.Address)
				return nil
			}
		}
		return errors.New("it is not listening")
	})
}

// WaitReady returns once the node can issue.
func (n *Node) WaitReady(ctx context.Context) error {
	return n.await(ctx, func() error { return n.Ready(ctx) })
}

// await is storetest.Until, but gives up when the process ends.
func (n *Node) await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := n.current.Load()
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("%s ended with %s", n.Name, p.command.ProcessState))
		case <-ctx.Done():
		}
	}()
	return storetest.Until(ctx, check)
}

// DataDir is the node's --data-dir.
func (n *Node) DataDir() string { return filepath.Join(n.dir, "data") }

// PID is the ID of the latest process.
func (n *Node) PID() int { return n.current.Load().command.Process.Pid }

// Running reports whether the latest process has yet to end.
func (n *Node) Running() bool {
	select {
	case <-n.current.Load().exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the process.
func (n *Node) Signal(signal syscall.Signal) error {
	return n.current.Load().command.Process.Signal(signal)
}

// Wait returns the process's exit code once it has ended: -1 if by a signal.
func (n *Node) Wait(ctx context.Context) (int, error) {
	p := n.current.Load()
	select {
	case <-p.exited:
		return p.command.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", n.Name, ctx.Err())
	}
}

// Stop sends SIGTERM, and fails unless the process then exits with code 0.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	code, err := n.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("%s exited with code %d after SIGTERM", n.Name, code)
	}
	return err
}

// Kill ends the process as `kill -9` does, if it still runs, and returns once it is gone.
func (n *Node) Kill(ctx context.Context) error {
	if err := n.Signal(syscall.SIGKILL); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	_, err := n.Wait(ctx)
	return err
}

// Freeze suspends the process, as a long pause of its machine would.
func (n *Node) Freeze() error { return n.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (n *Node) Thaw() error { return n.Signal(syscall.SIGCONT) }

// StepClock moves the host's wall clock, backwards if by is negative, whether or not a process runs.
func (n *Node) StepClock(by time.Duration) { n.clock.step(by) }

// Log returns what the latest process has written to stderr.
func (n *Node) Log() []LogLine {
	if p := n.current.Load(); p != nil {
		return p.log.lines()
	}
	return nil
}

// Close kills the process, if any, and frees the clock.
func (n *Node) Close() error {
	if n.current.Load() == nil {
		return n.clock.close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(n.Kill(ctx), n.clock.close())
}
