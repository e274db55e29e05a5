//go:build linux || darwin

package fence

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/snowflake"
)

// holderIn returns a watch that has checked in, as far as its note can tell.
func holderIn(t *testing.T, dir, name, address string) *Watch {
	t.Helper()
	file, err := openNoteFile(dir, name, JobLeases, address)
	if err != nil {
		t.Fatal(err)
	}
	w, err := New(Settings{Name: name, Job: JobLeases}, Environment{Address: address, Notebook: file, Clock: snowflake.SystemClock{}, NewID: NewID})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.closeNote)
	w.ownVersion = 1
	w.notes.checkedIn(holder{CheckIn: w.notes.CheckIn + 1}, State{Store: "store"}, true)
	mustFlush(t, w)
	return w
}

func mustFlush(t *testing.T, w *Watch) {
	t.Helper()
	if err := w.flushNote(); err != nil {
		t.Fatal(err)
	}
}

// crash leaves the file as it is.
func crash(w *Watch) string {
	w.writer.closed = true
	w.Notebook.Close()
	return w.Notebook.(*noteFile).path
}

func TestANodeFindsItsNoteAfterItsNameOrItsStoresAddressHasChanged(t *testing.T) {
	dir := t.TempDir()
	a, twin, b := holderIn(t, dir, "a", "old"), holderIn(t, dir, "a", "old"), holderIn(t, dir, "b", "old")
	if a.notes.Holder == twin.notes.Holder {
		t.Fatal("two live processes share a note")
	}
	a.closeNote()
	b.closeNote()
	for _, c := range []struct {
		name, address string
		want          *Watch
	}{{"b", "new", b}, {"renamed", "old", a}} {
		if got := holderIn(t, dir, c.name, c.address); got.notes.Holder != c.want.notes.Holder {
			t.Errorf("%s at %s has not found the note of %s", c.name, c.address, c.want.settings.Name)
		}
	}
	twin.closeNote()
	if stranger := holderIn(t, dir, "c", "another"); stranger.notes.Holder == twin.notes.Holder {
		t.Error("a node of another name and store has taken a note over")
	}
}

func TestANoteStaysSmallPrivateAndWhole(t *testing.T) {
	dir := t.TempDir()
	w := holderIn(t, dir, "a", "here")
	tag := segment.Tag{Name: "orders", Next: 1, Step: 1000, Delta: 1, Strict: true}
	for ; tag.Next <= 5000; tag.Next++ {
		w.notes.addMark(tag, tag.Next+1, 1)
		mustFlush(t, w)
	}
	info, err := os.Stat(crash(w))
	if err != nil || info.Size() > 2*compactFromBytes || info.Mode().Perm() != 0o600 {
		t.Fatalf("the note is %+v, %v", info, err)
	}
	if m := holderIn(t, dir, "a", "here").notes.Marks["orders"]; m.Next != 5001 || m.First != 1 || m.UpToBound {
		t.Errorf("a successor in the same boot reads %+v", m)
	}
}

func TestATornNoteIsUnsureAndADamagedOneSignsForNobody(t *testing.T) {
	for name, c := range map[string]struct {
		harm       func([]byte) []byte
		sameHolder bool
	}{
		"torn":    {func(note []byte) []byte { return note[:len(note)-10] }, true},
		"damaged": {func(note []byte) []byte { return bytes.Replace(note, []byte("tag1"), []byte("tagX"), 1) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			w := holderIn(t, dir, "a", "here")
			for i := range 3 {
				w.notes.addMark(segment.Tag{Name: fmt.Sprint("tag", i), Step: 1, Delta: 1}, 10, 1)
				mustFlush(t, w)
			}
			path := crash(w)
			content, err := os.ReadFile(path)
			if err != nil || os.WriteFile(path, c.harm(content), 0o600) != nil {
				t.Fatal(err)
			}
			next := holderIn(t, dir, "a", "here").notes
			if (next.Holder == w.notes.Holder) != c.sameHolder || len(next.Marks) != 2 || !next.Marks["tag0"].UpToBound {
				t.Errorf("the successor has %+v", next.note)
			}
		})
	}
}

func TestEvictableFactsAreBounded(t *testing.T) {
	var n notes
	n.addFact(fact{Key: "space/s", Data: []byte("kept")}, true)
	for range 1000 {
		n.addFact(fact{Key: "reuse/s", Data: make([]byte, 8000), Evictable: true}, true)
	}
	if size := evictableBytes(n.Facts); size > maxEvictableBytes || size < maxEvictableBytes/2 || n.Facts[0].Key != "space/s" {
		t.Errorf("%d bytes are kept, and the first fact is %s", size, n.Facts[0].Key)
	}
}
