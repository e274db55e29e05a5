package main

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // the scripts set TZ, which must take effect on any machine

	"github.com/rogpeppe/go-internal/testscript"
	urfave "github.com/urfave/cli/v2"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"firn": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(2 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GORACE", "atexit_sleep_ms=0") // else each run takes a second more under -race
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"capture": capture, "misuse": misuse, "serve": serveInBackground, "sql": runSQL},
	})
}

// capture NAME PATTERN sets a variable to the pattern's first group in stderr.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("stderr has no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// misuse ARGS... runs firn, and demands exit code 2, no output, and one line on stderr.
func misuse(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("firn", args...)
	stdout, stderr := ts.ReadFile("stdout"), ts.ReadFile("stderr")
	if err == nil || err.Error() != "exit status 2" || stdout != "" || strings.Count(stderr, "\n") != 1 {
		ts.Fatalf("got %v, stdout %q, stderr %q", err, stdout, stderr)
	}
}

// sql DATABASE SCRIPT runs a file of statements on an SQLite file.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0]))
	ts.Check(err)
	defer db.Close()
	_, err = db.Exec(ts.ReadFile(args[1]))
	ts.Check(err)
}

// serve ARGS... runs a node on a free port until the script ends, with its log in serve.log. Once
// it is ready, FIRN_URL and PORT lead to it.
func serveInBackground(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs("serve.log"))
	ts.Check(err)
	defer log.Close()
	node := exec.Command("firn", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	node.Dir, node.Env, node.Stderr = ts.MkAbs("."), []string{"HOME=" + ts.Getenv("HOME")}, log
	ts.Check(node.Start())
	ts.Defer(func() {
		_ = node.Process.Kill()
		_ = node.Wait()
	})
	listening := regexp.MustCompile(`"address":"(127\.0\.0\.1:(\d+))".*"listening"`)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := listening.FindStringSubmatch(ts.ReadFile("serve.log")); match != nil {
			ts.Setenv("FIRN_URL", "http://"+match[1])
			ts.Setenv("PORT", match[2])
			if ts.Exec("firn", "status") == nil {
				return
			}
		}
	}
	ts.Fatalf("the node never became ready:\n%s", ts.ReadFile("serve.log"))
}

func TestEveryFlagHasItsVariableAndEveryCommandAnExample(t *testing.T) {
	for commands := newApp().Commands; len(commands) > 0; commands = append(commands[1:], commands[0].Subcommands...) {
		command := commands[0]
		if !strings.Contains(command.Description, "Example") {
			t.Errorf("%s has no example in its help", command.Name)
		}
		for _, flag := range command.Flags {
			name := flag.Names()[0]
			if variables := flag.(urfave.DocGenerationFlag).GetEnvVars(); !slices.Equal(variables, []string{cli.VariableOf(name)}) {
				t.Errorf("%s --%s has the variables %v", command.Name, name, variables)
			}
		}
	}
}
