package storetest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestDatabasesFreezeRestartAndDieWithTheirParent(t *testing.T) {
	const variable = "FIRN_TEST_ABANDON_DATABASE"
	for name, start := range map[string]func(testing.TB) *Database{"MySQL": NewMySQL, "Postgres": NewPostgres, "Redis": NewRedis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if os.Getenv(variable) != "" {
				d := start(t)
				freezeAndRestart(t, d)
				fmt.Print(d.Addr(), " ", d.dir)
				os.Exit(3) // no cleanup runs
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"=1")
			output, err := child.Output()
			if err == nil {
				t.Skipf("the server is %v", ErrNotInstalled)
			}
			addr, dir, _ := strings.Cut(string(output), " ")
			if !strings.HasPrefix(addr, "127.0.0.1:") {
				t.Fatalf("%v: %s", err, output)
			}
			defer os.RemoveAll(dir)
			if err := waitFor("the server to die", func() (bool, error) {
				conn, err := net.Dial("tcp", addr)
				if err != nil {
					return true, nil
				}
				return false, conn.Close()
			}); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func freezeAndRestart(t *testing.T, d *Database) {
	if first, second := d.NewURL(t), d.NewURL(t); first == second {
		t.Fatal("two databases have one URL")
	}
	kill := func() error { d.Kill(); return nil }
	for i, step := range []func() error{d.Freeze, d.Thaw, kill, d.Start} {
		if err := step(); err != nil {
			t.Fatal(err)
		}
		up, wait := i%2 == 1, 100*time.Millisecond
		if up {
			wait = patience
		}
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		err := d.engine.ping(ctx, d)
		cancel()
		if (err == nil) != up {
			t.Fatalf("after step %d a ping gave %v", i, err)
		}
	}
}
