package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// numbersTest follows tags of business numbers from store to store, and fails if a number comes twice.
type numbersTest struct {
	*testing.T
	seen map[string]bool
}

func newNumbersTest(t *testing.T) numbersTest {
	t.Parallel()
	return numbersTest{t, map[string]bool{}}
}

func (t numbersTest) open(address string) *Stores {
	stores, err := Open(Config{Database: address})
	must(t.T, err)
	t.Cleanup(func() { must(t.T, stores.Close()) })
	return stores
}

func (t numbersTest) newStore() *Stores {
	return t.open("sqlite://" + filepath.Join(t.TempDir(), "firn.db"))
}

func (t numbersTest) create(stores *Stores, d serial.Definition) {
	d.Start, d.Step = 1, 1
	must(t.T, stores.Tags().CreateSerial(t.Context(), d))
}

// createDaily creates the keyed tag K, which has been used today, and the tag D.
func (t numbersTest) createDaily(stores *Stores) {
	t.create(stores, serial.Definition{Name: "K", Format: "K{yy}{mm}{dd}-{n}", Reset: serial.Daily, Keyed: true})
	t.create(stores, serial.Definition{Name: "D", Format: "D{yy}{mm}{dd}-{n}", Reset: serial.Daily, Strict: true})
	_, err := stores.Tags().AdvanceSerial(t.Context(), "K", "k", 2)
	must(t.T, err)
}

// join starts a node, which has a note unless dataDir is empty.
func (t numbersTest) join(stores *Stores, dataDir string) *Node {
	config := coordinator.DefaultConfig()
	config.DataDir, config.Heartbeat, config.FailoverGrace = dataDir, 100*time.Millisecond, time.Second
	node, err := stores.Join(NodeConfig{IDs: config})
	must(t.T, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func (t numbersTest) export(stores *Stores) *Backup {
	var file bytes.Buffer
	_, err := stores.Export(t.Context(), &file, CopyConfig{})
	must(t.T, err)
	backup, err := ReadBackup(bytes.NewReader(file.Bytes()), CopyConfig{})
	must(t.T, err)
	return backup
}

func (t numbersTest) restore(backup *Backup) *Stores {
	stores := t.newStore()
	_, err := stores.Import(t.Context(), backup, CopyConfig{})
	must(t.T, err)
	return stores
}

func (t numbersTest) recover(stores *Stores, gap int64) {
	_, err := stores.Recover(t.Context(), RecoverConfig{Gap: &gap, Grace: time.Millisecond})
	must(t.T, err)
}

// move first runs a node, which a store needs after a recovery.
func (t numbersTest) move(from, to *Stores) {
	node := t.join(from, "")
	storetest.Eventually(t, "the node has a worker", func() bool { return node.IDs.Ready() == nil })
	must(t.T, node.Close())
	_, err := from.Move(t.Context(), to, CopyConfig{})
	must(t.T, err)
}

func (t numbersTest) try(issuer serial.Issuer, name string, r serial.Request) (numbers []string, _ error) {
	tag, err := issuer.FindNow(t.Context(), name)
	if tag == nil {
		return nil, errors.Join(segment.ErrUnknownTag, err)
	}
	return tag.Issue(t.Context(), r)
}

func (t numbersTest) draw(issuer serial.Issuer, name string, r serial.Request) (numbers []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(t.T, storetest.Until(ctx, func() (err error) {
		numbers, err = t.try(issuer, name, r)
		return err
	}))
	return numbers
}

// drawNew returns the first number.
func (t numbersTest) drawNew(issuer serial.Issuer, name, key string, count int) string {
	t.Helper()
	numbers := t.draw(issuer, name, serial.Request{Key: key, Count: count})
	if i := slices.IndexFunc(numbers, func(number string) bool { return t.seen[number] }); i >= 0 {
		t.Errorf("tag %s gave %s again", name, numbers[i])
	}
	for _, number := range numbers {
		t.seen[number] = true
	}
	return numbers[0]
}

// newDay is a day that clocks could not reach before beginDay was called, and can reach since.
type newDay struct {
	midnight time.Time
	slack    time.Duration
}

func beginDay() newDay {
	const apart = 5 * time.Millisecond // stores tell time in milliseconds
	time.Sleep(apart)
	defer time.Sleep(apart)
	midnight := time.Now().Truncate(24 * time.Hour).Add(48 * time.Hour)
	return newDay{midnight, time.Until(midnight)}
}

// drawOn runs a node whose clock shows the day, and returns its first numbers of the tags K and D.
func (t numbersTest) drawOn(day newDay, stores *Stores) []string {
	t.Helper()
	node := t.join(stores, "")
	gate := gated{stores.database, node.watches[0], node.watches[0]}
	service := numbering.New(numbering.Config{
		Locate: locator(gate), Counters: gate, ExplainFence: explainFence,
		MaxClockAhead: day.slack, Now: func() time.Time { return day.midnight },
	})
	defer func() {
		service.Close()
		must(t.T, node.Close())
	}()
	return []string{t.drawNew(service, "K", "k", 50), t.drawNew(service, "D", "", 50)}
}

// storeWithAnOldLoss has a tag of its own, so that a move to it is a merge.
func (t numbersTest) storeWithAnOldLoss() *Stores {
	stores := t.newStore()
	t.create(stores, serial.Definition{Name: "own"})
	t.recover(stores, 1)
	node := t.join(stores, "")
	storetest.Eventually(t, "the node has a worker", func() bool { return node.IDs.Ready() == nil })
	must(t.T, node.Close())
	return stores
}

func TestAForgottenDayIsNotRepeatedAfterAMerge(test *testing.T) {
	t := newNumbersTest(test)
	first, last := t.newStore(), t.storeWithAnOldLoss()
	t.createDaily(first)
	day, backup := beginDay(), t.export(first)
	t.drawOn(day, first)

	restored := t.restore(backup)
	t.recover(restored, 50)
	t.move(restored, last)
	t.drawOn(day, last)
}

func TestADayAfterALossStartsAtOneWhateverFencesFollow(test *testing.T) {
	t := newNumbersTest(test)
	first, second, third := t.newStore(), t.newStore(), t.newStore()
	t.createDaily(first)
	t.recover(first, 1000)
	day := beginDay()
	t.move(first, second)
	t.create(third, serial.Definition{Name: "own"})
	t.move(second, third)
	date := day.midnight.UTC().Format("060102")
	if got, want := t.drawOn(day, third), []string{"K" + date + "-1", "D" + date + "-1"}; !slices.Equal(got, want) {
		t.Errorf("the day begins with %v, want %v", got, want)
	}
}

func TestKeysRepeatNothingIfTheirRowsAreDeleted(test *testing.T) {
	t := newNumbersTest(test)
	stores := t.storeWithAnOldLoss()
	t.createDaily(stores)
	day, books, rows := beginDay(), stores.database.Base().(base.Books), map[string]string{}
	t.drawOn(day, stores)
	for _, letter := range []byte(numbering.Letters) {
		must(t.T, books.EachBookRow(t.Context(), numbering.RootName("K"), letter, func(name, _ string) error {
			rows[name] = ""
			return nil
		}))
	}
	must(t.T, books.LoadBook(t.Context(), numbering.RootName("K"), rows))
	t.drawOn(day, stores)
}

// The newer backup counts numbers as given that the first recovery made every key skip.
func TestANewerBackupIsRestoredAfterAnOlderOne(test *testing.T) {
	t := newNumbersTest(test)
	stores, dataDir := t.newStore(), t.TempDir()
	t.create(stores, serial.Definition{Name: "K", Format: "{key}-{n}", Keyed: true})
	older, node := t.export(stores), t.join(stores, dataDir)
	t.drawNew(node.Serials, "K", "busy", 100)
	newer := t.export(stores)
	for _, backup := range []*Backup{older, newer} {
		must(t.T, node.Close())
		stores = t.restore(backup)
		node = t.join(stores, dataDir)
		storetest.Eventually(t, "the node has signed", func() bool {
			statuses, err := stores.Status(t.Context())
			return err == nil && len(statuses[0].Witnesses) > 0
		})
		t.recover(stores, 0)
		t.drawNew(node.Serials, "K", "quiet", 60)
	}
}

func TestALateNodeBringsBackALostTagOnlyBehindAFence(test *testing.T) {
	t := newNumbersTest(test)
	stores, dataDir := t.newStore(), t.TempDir()
	t.create(stores, serial.Definition{Name: "kept"})
	backup, late := t.export(stores), t.join(stores, dataDir)
	for i := range 20 { // so that bringing them back takes a while
		name := fmt.Sprint("lost", i)
		t.create(stores, serial.Definition{Name: name, Format: name + "-{n}", Keyed: true})
		t.drawNew(late.Serials, name, "k", 1)
	}
	must(t.T, late.Close())

	stores = t.restore(backup)
	t.recover(stores, 0)
	running := t.join(stores, "")
	t.drawNew(running.Serials, "kept", "", 1)
	asked := make(chan []string)
	go func() {
		var numbers []string
		for i := 0; numbers == nil && t.Context().Err() == nil && i < 1000; i++ { // look-ups are paced
			numbers, _ = t.try(running.Serials, "lost0", serial.Request{Key: "k", Count: 1})
			if running.Fences()[0].State != "open" {
				break
			}
		}
		asked <- numbers
	}()
	t.join(stores, dataDir)
	if slices.Contains(<-asked, "lost0-1") {
		t.Error("lost0-1 was given again")
	}
}

func TestExpiredRefsGetNewNumbersAndAreSwept(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"SQLite": func(t *testing.T) string { return "sqlite://" + filepath.Join(t.TempDir(), "firn.db") },
		"Redis":  func(t *testing.T) string { return storetest.NewRedis(t).NewURL(t) },
	} {
		t.Run(name, func(test *testing.T) {
			t := newNumbersTest(test)
			stores := t.open(start(test))
			t.create(stores, serial.Definition{Name: "brief", Keyed: true, Keep: time.Second})
			t.create(stores, serial.Definition{Name: "long", Keyed: true, Keep: time.Hour})
			node, books := t.join(stores, ""), stores.database.Base().(base.Books)
			draw := func(name, ref string) string {
				return t.draw(node.Serials, name, serial.Request{Key: "k", Ref: ref, Count: 1})[0]
			}
			draw("long", "r")
			draw("brief", "r")
			storetest.Eventually(t, "the ref expires", func() bool { return draw("brief", "r") != "1" })

			// More than one sweep deletes at a time.
			expired := map[string]string{}
			for i := range 600 {
				expired[fmt.Sprint("rk\nold", i)] = "1 20260101 1 1 1"
			}
			must(t.T, books.LoadBook(t.Context(), numbering.RootName("long"), expired))
			node.numbers.Sweep(t.Context())
			var left []string
			must(t.T, books.EachBookRow(t.Context(), numbering.RootName("long"), 'r', func(name, _ string) error {
				left = append(left, name)
				return nil
			}))
			if got := fmt.Sprint(len(left), " ", draw("long", "r"), " ", draw("long", "old1"), " ", draw("brief", "other")); got != "1 1 2 3" {
				t.Errorf("the refs left, and the next numbers, are %s", got)
			}
		})
	}
}
