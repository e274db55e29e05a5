package storetest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// FakeClock restarts the server under libfaketime, so that StepClock works. That slows it down.
func (d *Database) FakeClock() error {
	if fakeTimeLibrary() == "" {
		return fmt.Errorf("libfaketime is %w", ErrNotInstalled)
	}
	d.Kill()
	d.fakesClock = true
	if err := d.StepClock(0); err != nil {
		return err
	}
	return d.Start()
}

// StepClock moves the wall clock of this server alone, backwards if by is negative.
func (d *Database) StepClock(by time.Duration) error {
	if !d.fakesClock {
		return errors.New("call FakeClock before StepClock")
	}
	d.clockOffset += by
	// The server reads the file whenever it reads the clock, so replace it in one step.
	draft := d.clockFile() + ".new"
	if err := os.WriteFile(draft, fmt.Appendf(nil, "%+.3f\n", d.clockOffset.Seconds()), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, d.clockFile())
}

func (d *Database) clockFile() string { return filepath.Join(d.dir, "clock") }

func fakeTimeLibrary() string {
	if found, _ := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1"); len(found) > 0 {
		return found[0]
	}
	return ""
}

// withFakeClock preloads the library into the server, and not into a command that starts it.
func (d *Database) withFakeClock(cmd *exec.Cmd, program string) *exec.Cmd {
	// libc comes before Redis's jemalloc, which reads the clock while libfaketime is allocating, and hangs.
	args := slices.Insert(slices.Clone(cmd.Args), slices.Index(cmd.Args, program),
		"env", "LD_PRELOAD="+fakeTimeLibrary()+" libc.so.6", "FAKETIME_TIMESTAMP_FILE="+d.clockFile(),
		"FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1")
	faked := exec.Command(args[0], args[1:]...)
	faked.Dir, faked.Env = cmd.Dir, cmd.Env
	return faked
}

// freeFakeClock removes the shared memory that libfaketime leaves behind when its process is killed.
func (d *Database) freeFakeClock() {
	if d.fakesClock && d.process != nil {
		for _, name := range []string{"faketime_shm_", "sem.faketime_sem_"} {
			_ = os.Remove(fmt.Sprint("/dev/shm/", name, d.process.cmd.Process.Pid)) // a clean exit has removed it
		}
	}
}
