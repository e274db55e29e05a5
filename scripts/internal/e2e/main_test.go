//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/scripts/internal/harness"
)

// patience bounds each wait. It is far longer than any should take, and far shorter than a lease.
const patience = 30 * time.Second

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "firn-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (harness.Binary, error) {
	// go test caches a result until a file that the test looked at changes, so look at the sources.
	err := filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && (filepath.Ext(path) == ".go" || entry.Name() == "go.mod") {
			_, err = os.Stat(path)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return harness.Build(context.Background(), buildDir)
})

func binary(t *testing.T) harness.Binary {
	t.Helper()
	firn, err := build()
	must(t, err)
	return firn
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context { return within(t, patience) }

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

type result struct {
	code           int
	stdout, stderr string
}

// firn runs a command to its end, with extra environment variables.
func firn(t *testing.T, env []string, args ...string) result {
	t.Helper()
	return runCommand(t, binary(t), env, args...)
}

func runCommand(t *testing.T, program harness.Binary, env []string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := program.Command(args...)
	command.Env, command.Stdout, command.Stderr = append(command.Env, env...), &stdout, &stderr
	must(t, command.Start())
	defer context.AfterFunc(bounded(t), func() { _ = command.Process.Kill() })()
	_ = command.Wait() // the exit code says it all
	return result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// succeed runs a command that must exit with code 0.
func succeed(t *testing.T, args ...string) result {
	t.Helper()
	got := firn(t, nil, args...)
	if got.code != 0 {
		t.Fatalf("firn %v: %+v", args, got)
	}
	return got
}

// lacks returns an error unless the text has all the parts.
func lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in: %s", part, text)
		}
	}
	return nil
}
