package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// PostgreSQL runs each connection in a child with a process group of its own, so a signal to the
// server alone, or to its group, would leave the connections working.

// freezeFamily stops the parent first, so that it starts no further child.
func (p *process) freezeFamily() error {
	if err := p.freeze(); err != nil {
		return err
	}
	return awaitStates(p.signalChildren(freezeSignal), "TZX")
}

func (p *process) killFamily() {
	// These fail only if the processes have gone already.
	_ = p.freeze()
	_ = awaitStates(p.signalChildren(os.Kill), "ZX")
	p.end(os.Kill)
}

// signalChildren returns the process IDs of the children.
func (p *process) signalChildren(signal os.Signal) (children []int) {
	entries, _ := os.ReadDir("/proc") // without it there are none to find
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if _, parent := processState(pid); parent != p.cmd.Process.Pid {
			continue
		}
		if child, err := os.FindProcess(pid); err == nil {
			_ = child.Signal(signal) // it may have just ended
			_ = child.Release()
			children = append(children, pid)
		}
	}
	return children
}

// awaitStates waits until each process is in one of the states, as proc(5) spells them.
func awaitStates(pids []int, states string) error {
	return waitFor("child processes to stop", func() (bool, error) {
		for _, pid := range pids {
			if state, _ := processState(pid); !strings.Contains(states, state) {
				return false, nil
			}
		}
		return true, nil
	})
}

// processState reports a process that is gone as dead, "X".
func processState(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err != nil {
		return "X", 0
	}
	return state, parent
}

// startLogged starts cmd with its output in a new file.
func startLogged(cmd *exec.Cmd, logFile string) (*process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	p, err := startProcess(cmd)
	return p, errors.Join(err, log.Close())
}

// tail returns the end of a log, to go with an error that stands without it.
func tail(logFile string) []byte {
	log, _ := os.ReadFile(logFile)
	return log[max(0, len(log)-2000):]
}
