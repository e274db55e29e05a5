package sqlstore

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := OpenSQLite(path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func identity(parent int64) []byte { return strconv.AppendInt(nil, parent, 10) }

func join(t *testing.T, s *Store) coordinator.Entry {
	t.Helper()
	check(t, s.Init(t.Context(), identity))
	entry, err := s.Create(t.Context(), "node", []byte("x"), 1024)
	check(t, err)
	return entry
}

func list(t *testing.T, s *Store) coordinator.Snapshot {
	t.Helper()
	snapshot, err := s.List(t.Context(), "")
	check(t, err)
	return snapshot
}

func run(t *testing.T, s *Store, statement string) {
	t.Helper()
	_, err := s.db.ExecContext(t.Context(), statement)
	check(t, err)
}

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "state", "firn.db") }

func TestCountersStopWhenTheFileIsDeleted(t *testing.T) {
	path := tempFile(t)
	s := open(t, path)
	check(t, s.CreateTag(t.Context(), plainTag("order")))
	check(t, os.RemoveAll(filepath.Dir(path)))
	if err := s.UpdateTag(t.Context(), "order", increment); !errors.Is(err, errDetached) {
		t.Errorf("got %v, want errDetached", err)
	}
}

func TestProcessesShareANewFile(t *testing.T) {
	const variable, processes, recordsEach = "FIRN_TEST_SQLITE_FILE", 6, 5
	if path := os.Getenv(variable); path != "" {
		_, _ = os.Stdin.Read(make([]byte, 1)) // the parent closes it to start all at once
		s := open(t, path)
		for range recordsEach {
			join(t, s)
		}
		return
	}
	path := tempFile(t)
	gate, start, err := os.Pipe()
	check(t, err)
	var children [processes]*exec.Cmd
	var outputs [processes]bytes.Buffer
	for i := range children {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stdin, child.Stdout = append(os.Environ(), variable+"="+path), gate, &outputs[i]
		check(t, child.Start())
		children[i] = child
	}
	check(t, errors.Join(gate.Close(), start.Close()))
	for i, child := range children {
		if err := child.Wait(); err != nil {
			t.Errorf("%v: %s", err, &outputs[i])
		}
	}
	if got := list(t, open(t, path)); len(got.Entries) != processes*recordsEach || !bytes.Equal(got.Identity, identity(got.Parent)) {
		t.Errorf("got %+v", got)
	}
}

func TestOpenTakesAnyPathAndIsDurable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?mode=memory#%41&é'\n\xff")
	path := filepath.Join(dir, ":memory:")
	s := open(t, path)
	join(t, s)
	_, err := os.Stat(path)
	check(t, err)
	folder, err := os.Stat(dir)
	check(t, err)
	var journal string
	var synchronous int
	check(t, s.db.QueryRowContext(t.Context(), "SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&journal, &synchronous))
	if folder.Mode().Perm() != 0o700 || journal != "wal" || synchronous != 2 {
		t.Errorf("folder %v, journal %s, synchronous %d", folder.Mode(), journal, synchronous)
	}
	t.Chdir(t.TempDir())
	check(t, os.Symlink(dir, "link"))
	if other := open(t, "link/./:memory:").Address(); other != s.Address() {
		t.Errorf("one file is both %q and %q", s.Address(), other)
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	text := filepath.Join(t.TempDir(), "notes.txt")
	check(t, os.WriteFile(text, bytes.Repeat([]byte("notes "), 200), 0o600))
	for path, want := range map[string]string{
		"": "not the path", t.TempDir(): "is a folder", text: "not a database", text + "/firn.db": "not a directory",
	} {
		if _, err := OpenSQLite(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("OpenSQLite(%q) gave %v, want %q", path, err, want)
		}
	}
}

func TestUnknownSchemaIsRefused(t *testing.T) {
	s := open(t, tempFile(t))
	entry := join(t, s)
	run(t, s, "UPDATE firn_schema SET version = 2; DROP TABLE firn_clock")
	_, nowErr := s.Now(t.Context())
	_, listErr := s.List(t.Context(), "")
	_, swapErr := s.Swap(t.Context(), []coordinator.Entry{entry})
	for _, err := range []error{nowErr, listErr, swapErr, s.Init(t.Context(), identity)} {
		if !errors.Is(err, coordinator.ErrIncompatible) {
			t.Errorf("got %v, want ErrIncompatible", err)
		}
	}
}

func TestDeletedNumberIsNotReused(t *testing.T) {
	s := open(t, tempFile(t))
	join(t, s)
	run(t, s, "DELETE FROM firn_workers WHERE worker = 0")
	if got := join(t, s).Worker; got != 1 {
		t.Errorf("got worker %d, want 1", got)
	}
}

func TestLossShowsInParent(t *testing.T) {
	for _, loss := range []string{
		"DROP TABLE firn_workers", "DELETE FROM firn_workers",
		"DROP TABLE firn_worker_counter", "DELETE FROM firn_worker_counter", "the folder",
	} {
		t.Run(loss, func(t *testing.T) {
			path := tempFile(t)
			s := open(t, path)
			entry := join(t, s)
			before := list(t, s).Parent
			if loss == "the folder" {
				check(t, os.RemoveAll(filepath.Dir(path)))
			} else {
				run(t, s, loss)
			}
			if got := list(t, s).Parent; got != 0 {
				t.Errorf("Parent is %d, want 0", got)
			}
			if _, err := s.Swap(t.Context(), []coordinator.Entry{entry}); !errors.Is(err, coordinator.ErrConflict) {
				t.Errorf("Swap gave %v, want ErrConflict", err)
			}
			if _, err := s.Create(t.Context(), "node", nil, 1024); err == nil {
				t.Error("Create worked without a parent")
			}
			newcomer := open(t, path)
			join(t, newcomer)
			if list(t, s).Parent == before || list(t, newcomer).Parent == before {
				t.Error("the old Parent is back after Init")
			}
		})
	}
}

func TestWaitForALockEndsWithTheContext(t *testing.T) {
	path := tempFile(t)
	s := open(t, path)
	join(t, s)
	holder := open(t, path)
	run(t, holder, "BEGIN IMMEDIATE")
	list(t, s) // readers do not wait
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := s.Now(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
	run(t, holder, "ROLLBACK")
	join(t, s)
}
