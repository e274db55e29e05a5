package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/firn-id/firn/coordinator/storetest"
)

// rig is what every section works with: a firn binary, a ZooKeeper, and a core for each side.
type rig struct {
	options
	dir                  string
	serverCore, loadCore int
	zooKeeper            *storetest.ZooKeeper
	servers              []*server
	namesGiven           atomic.Int64
}

func newRig(ctx context.Context, o options) (*rig, error) {
	r := &rig{options: o}
	var err error
	if r.serverCore, r.loadCore, err = chooseCores(); err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp("", "firn-bench-"); err != nil {
		return nil, err
	}
	_, err = output(r.goTool(ctx, "build", "-buildvcs=false", "-o", r.firnPath(), "./cmd/firn"))
	if err == nil {
		r.zooKeeper, err = storetest.StartZooKeeper(1)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	return r, nil
}

func (r *rig) close() {
	r.stopServers()
	_ = r.zooKeeper.Close() // all that can fail is the removal of a temporary folder
	os.RemoveAll(r.dir)
}

func (r *rig) firnPath() string { return filepath.Join(r.dir, "firn") }

// newName returns a name for a node, a file or a znode that this run has not used.
func (r *rig) newName() string {
	return "bench" + strconv.FormatInt(r.namesGiven.Add(1), 10)
}

// goTool prepares a go command in firn's own module, so that the peers' dependencies play no part.
func (r *rig) goTool(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", append([]string{"-C", r.repo}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}

// pinned prepares a command that runs on one core and cannot outlive this program.
func pinned(ctx context.Context, core int, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", strconv.Itoa(core)}, command...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	return string(text), nil
}

// chooseCores takes the first and last that are allowed, which are seldom threads of one core.
func chooseCores() (first, last int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, 0, err
	}
	if allowed.Count() < 2 {
		return 0, 0, errors.New("there is one core: the server and its load need one each")
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores[0], cores[len(cores)-1], nil
}

func describeMachine() string {
	model := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // the architecture will do without it
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); match != nil {
		model = string(match[1])
	}
	return fmt.Sprintf("%s, %d cores, %s", model, runtime.NumCPU(), runtime.Version())
}

// numberIn returns the integer, decimal or 0x, that the pattern's one group finds in a tool's output.
func numberIn(text, pattern string) (float64, error) {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("nothing matches %q in:\n%s", pattern, text)
	}
	number, err := strconv.ParseInt(match[1], 0, 64)
	return float64(number), err
}
