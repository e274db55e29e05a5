//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// compileJava builds the Java client with its FleetMember, and returns the class path.
func compileJava(t *testing.T) string {
	const sources = "../../../clients/java/core/src/%s/java/io/github/firnid/%s.java"
	files, err := filepath.Glob(fmt.Sprintf(sources, "main", "*"))
	must(t, err)
	classes := t.TempDir()
	files = append(files, fmt.Sprintf(sources, "test", "FleetMember"), "-d", classes)
	if output, err := exec.CommandContext(within(t, 4*patience), "javac", files...).CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	return classes
}

// jvm is a process that runs the Java client's FleetMember, and all that it has printed.
type jvm struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	exited  chan struct{}

	mu   sync.Mutex
	ids  []snowflake.ID
	last jvmFailure // zero if its last call gave an ID
}

type jvmFailure struct {
	code, message string
	pastCeiling   time.Duration
}

func startJVM(classes string, urls []string) (*jvm, error) {
	flags := []string{"-Xmx32m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", classes, "io.github.firnid.FleetMember"}
	j := &jvm{command: harness.Binary("java").Command(append(flags, urls...)...), exited: make(chan struct{})}
	stdout, err := j.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if j.stdin, err = j.command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := j.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(j.exited)
		lines := bufio.NewReader(stdout)
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			j.record(strings.SplitN(strings.TrimSpace(line), " ", 4))
		}
		_ = j.command.Wait() // most are killed
	}()
	return j, nil
}

func (j *jvm) record(words []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch words[0] {
	case "id":
		id, _ := strconv.ParseInt(words[1], 10, 64) // a 0 fails the check that IDs rise
		j.ids, j.last = append(j.ids, snowflake.ID(id)), jvmFailure{}
	case "error":
		pastCeiling, _ := time.ParseDuration(words[2] + "ms")
		j.last = jvmFailure{words[1], words[3], pastCeiling}
	}
}

// state returns the IDs so far, and the failure of the last call.
func (j *jvm) state() ([]snowflake.ID, jvmFailure) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.ids, j.last
}

// issuesAnother returns a check that passes once the JVM has issued an ID after this call.
func (j *jvm) issuesAnother() func() error {
	before, _ := j.state()
	return func() error {
		if ids, failure := j.state(); len(ids) == len(before) {
			return fmt.Errorf("JVM %d issues nothing: %+v", j.command.Process.Pid, failure)
		}
		return nil
	}
}

func (j *jvm) setClockError(by time.Duration) { _, _ = fmt.Fprintln(j.stdin, by.Milliseconds()) }

func (j *jvm) kill() {
	_ = j.command.Process.Kill() // it may have ended
	<-j.exited
}
