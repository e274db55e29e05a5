//go:build linux || darwin

package coordinator

import (
	"os"
	"path/filepath"
	"testing"
)

func openTestJournal(t *testing.T, dir, name string) *journalFile {
	t.Helper()
	j, err := openJournalFile(dir, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.close)
	if err := j.write([]byte("content")); err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAJournalHasOneHolderAndOneStamp(t *testing.T) {
	dir := t.TempDir()
	first := openTestJournal(t, dir, "../web:1")
	twin := openTestJournal(t, dir, "../web:1")
	lookalike := openTestJournal(t, dir, "../web_1")
	if first.stamp() == "" || first.stamp() == twin.stamp() || first.stamp() == lookalike.stamp() {
		t.Fatalf("stamps %q, %q, %q", first.stamp(), twin.stamp(), lookalike.stamp())
	}
	path := first.file.Name()
	if filepath.Dir(path) != filepath.Join(dir, "journals") {
		t.Fatalf("the name led to %s", path)
	}

	first.close()
	successor := openTestJournal(t, dir, "../web:1")
	if successor.stamp() != first.stamp() {
		t.Errorf("the same file has stamp %q, then %q", first.stamp(), successor.stamp())
	}
	successor.close()
	if err := os.WriteFile(path+".copy", []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".copy", path); err != nil {
		t.Fatal(err)
	}
	if copied := openTestJournal(t, dir, "../web:1"); copied.stamp() == first.stamp() {
		t.Error("a copy has the stamp of the original")
	}
}

func TestEraseReachesAJournalThatWasMoved(t *testing.T) {
	j := openTestJournal(t, t.TempDir(), "web")
	moved := j.file.Name() + ".moved"
	if err := os.Rename(j.file.Name(), moved); err != nil {
		t.Fatal(err)
	}
	if err := j.erase(); err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(moved); err != nil || len(data) > 0 {
		t.Errorf("it holds %q, %v", data, err)
	}
}

func TestEraseUnlinksWhatItCannotTruncate(t *testing.T) {
	path := openTestJournal(t, t.TempDir(), "web").file.Name()
	readOnly, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	j := &journalFile{file: readOnly}
	defer j.close()

	if err := os.Link(path, path+".link"); err != nil {
		t.Fatal(err)
	}
	if j.erase() == nil {
		t.Error("erase succeeded while a link still leads to the content")
	}
	if err := os.Remove(path + ".link"); err != nil {
		t.Fatal(err)
	}
	if err := j.erase(); err != nil {
		t.Errorf("with no link left: %v", err)
	}
}
