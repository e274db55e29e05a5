package storetest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// patience bounds every wait for a child process. It is long because test machines are busy.
const patience = time.Minute

// process is a child that cannot outlive this program.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	cmd.SysProcAttr = dieWithParent()
	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the death signal when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	return p, <-started
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// end sends the signal and waits for the exit, killing a child that takes too long.
func (p *process) end(signal os.Signal) {
	// Signals fail only if the child has gone already.
	_ = p.cmd.Process.Signal(signal)
	_ = p.cmd.Process.Signal(thawSignal)
	overdue := time.AfterFunc(10*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer overdue.Stop()
	<-p.exited
}

// freeze returns once every thread has stopped, which is some time after the signal is sent.
func (p *process) freeze() error {
	if err := p.cmd.Process.Signal(freezeSignal); err != nil {
		return err
	}
	return waitFor("the process to freeze", func() (bool, error) {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.cmd.Process.Pid))
		for _, thread := range threads {
			if stat, err := os.ReadFile(thread); err == nil && !strings.Contains(string(stat), ") T ") {
				return false, nil
			}
		}
		return true, err
	})
}

// freePorts picks ports below the kernel's ephemeral range, so that no outgoing connection takes
// one while its server is stopped.
func freePorts(count int) ([]int, error) {
	var ports []int
	for _, offset := range rand.Perm(20000) {
		port := 10000 + offset
		listener, err := net.Listen("tcp", loopback(port))
		if err != nil {
			continue
		}
		_ = listener.Close()
		if ports = append(ports, port); len(ports) == count {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("cannot find %d free loopback ports", count)
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
