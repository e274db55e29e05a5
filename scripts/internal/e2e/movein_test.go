//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// backfilled runs firn backfill on times in Unix ms, and checks that each ID has its row's time.
func backfilled(tb testing.TB, store []string, times []int64) (ids []snowflake.ID, peakBytes int) {
	tb.Helper()
	command := backfillCommand(tb, store, times)
	pipe, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	var output []byte
	if err == nil {
		// Once it prints it needs no more memory. Its rusage would count this process's too.
		printed := bufio.NewReader(pipe)
		_, _ = printed.Peek(1)
		peakBytes, _ = peakResident(fmt.Sprint(command.Process.Pid))
		output, _ = io.ReadAll(printed)
		err = command.Wait()
	}
	if err != nil {
		tb.Errorf("backfill: %v: %s", err, command.Stderr)
		return nil, 0
	}
	for line := range bytes.Lines(output) {
		id, _ := snowflake.ParseID(string(bytes.TrimSpace(line)))
		if parts, err := snowflake.DefaultLayout().Decode(id); err != nil || parts.Time.UnixMilli() != times[len(ids)] {
			tb.Errorf("row %d has the ID %s", len(ids), line)
			break
		}
		ids = append(ids, id)
	}
	if len(ids) != len(times) {
		tb.Errorf("%d IDs for %d times", len(ids), len(times))
	}
	return ids, peakBytes
}

func backfillCommand(tb testing.TB, store []string, times []int64) *exec.Cmd {
	program, err := build()
	must(tb, err)
	var text []byte
	for _, unixMs := range times {
		text = append(time.UnixMilli(unixMs).UTC().AppendFormat(text, "2006-01-02 15:04:05.000"), '\n')
	}
	command := program.Command(append([]string{"backfill", "--tz", "UTC"}, store...)...)
	command.Stdin, command.Stderr = bytes.NewReader(text), new(strings.Builder)
	return command
}

// oldTimes returns shuffled times: a tick that needs two workers, the times of some IDs, and others of the last years.
func oldTimes(count int, of []snowflake.ID) []int64 {
	now := time.Now().UnixMilli()
	times := slices.Repeat([]int64{now - 1000}, 5000)
	for _, id := range of {
		parts, _ := snowflake.DefaultLayout().Decode(id)
		times = append(times, parts.Time.UnixMilli())
	}
	for len(times) < count {
		times = append(times, now-rand.Int64N(1e11))
	}
	rand.Shuffle(len(times), func(i, j int) { times[i], times[j] = times[j], times[i] })
	return times
}

func wantDistinct(tb testing.TB, lists ...[]snowflake.ID) {
	tb.Helper()
	all := slices.Concat(lists...)
	slices.Sort(all)
	if repeats := len(all) - len(slices.Compact(all)); repeats > 0 {
		tb.Errorf("%d of %d IDs are repeats", repeats, len(all))
	}
}

// backfillTwice runs two backfills of the same times at once, after one that is killed while it prints.
func backfillTwice(tb testing.TB, store []string, times []int64) (ids []snowflake.ID, peakBytes int) {
	killed := backfillCommand(tb, store, times)
	output, err := killed.StdoutPipe()
	must(tb, err)
	must(tb, killed.Start())
	for lines := bufio.NewScanner(output); len(ids) < 1000 && lines.Scan(); {
		id, err := snowflake.ParseID(lines.Text())
		must(tb, err)
		ids = append(ids, id)
	}
	_, _ = killed.Process.Kill(), killed.Wait()

	var runs sync.WaitGroup
	var results [2][]snowflake.ID
	var peaks [2]int
	for i := range results {
		runs.Go(func() { results[i], peaks[i] = backfilled(tb, store, times) })
	}
	runs.Wait()
	return slices.Concat(ids, results[0], results[1]), max(peaks[0], peaks[1])
}

func TestMovingInBesideAPlainGenerator(t *testing.T) {
	c := newCluster(t, 1)
	c.run("ZooKeeper", func(t *testing.T, c cluster) { testMovingIn(t, "0-40,60", c.flags()...) })
	c.run("SQLite", func(t *testing.T, _ cluster) {
		testMovingIn(t, "0-40,60,1023", "--db", "sqlite://"+t.TempDir()+"/firn.db")
	})
	for name, start := range map[string]func(testing.TB) *storetest.Database{
		"MySQL": storetest.NewMySQL, "PostgreSQL": storetest.NewPostgres, "Redis": storetest.NewRedis,
	} {
		c.run(name, func(t *testing.T, _ cluster) { testMovingIn(t, "0-40,60,1023", "--db", start(t).NewURL(t)) })
	}
}

func testMovingIn(t *testing.T, numbers string, store ...string) {
	workers := func(args ...string) result { return firn(t, nil, slices.Concat([]string{"workers"}, args, store)...) }
	for range 2 {
		must(t, lacks(workers("reserve", numbers).stderr, "reserved 4"))
	}
	var plain []*snowflake.Generator
	for worker := range int64(41) {
		generator, err := snowflake.NewFixed(snowflake.Config{}, worker)
		must(t, err)
		plain = append(plain, generator)
	}
	nodes := []*node{newNode(t, "old", store...), newNode(t, "a", store...), newNode(t, "b", store...)}
	nodes[0].Use(released(t))
	var plainIDs, firnIDs []snowflake.ID
	for _, n := range nodes {
		n.start().awaitSpare()
	}
	for _, disturb := range []func(){
		func() {},
		func() { nodes[1].kill(); nodes[1].start() },
		func() { nodes[2].StepClock(-time.Minute) },
		func() { nodes[0].stop(); nodes[0].start() },
	} {
		disturb()
		lent := make([]snowflake.ID, 100)
		must(t, openClient(t, client.Config{URLs: []string{nodes[1].Address()}, LeaseAs: "app"}).Fill(bounded(t), lent))
		firnIDs = append(firnIDs, lent...)
		for _, generator := range plain {
			id, err := generator.Next()
			must(t, err)
			plainIDs = append(plainIDs, id)
			for _, n := range nodes {
				n.fetch(1)
			}
		}
	}
	for _, n := range nodes {
		firnIDs = append(firnIDs, n.issued...)
	}
	filled, _ := backfillTwice(t, store, oldTimes(20_000, slices.Concat(plainIDs, firnIDs)))
	wantDistinct(t, plainIDs, firnIDs, filled)
	for _, id := range append(filled, firnIDs...) {
		if parts, _ := snowflake.DefaultLayout().Decode(id); parts.Worker <= 40 || parts.Worker == 60 {
			t.Fatalf("firn used worker %d", parts.Worker)
		}
	}

	held := fmt.Sprint(nodes[1].fetch(1))
	wantOneComplaint(t, workers("reserve", "70,"+held), 1, "worker "+held, `held by "a"`)
	wantOneComplaint(t, workers("reserve", "1024"), 1, "layout")
	must(t, lacks(workers("release", "60").stdout, "can be claimed"))
	if list := workers("--json").stdout; lacks(list, `"worker":40,"state":"reserved"`, `"worker":60,"state":"released"`) != nil || strings.Contains(list, `"worker":70,"state":"reserved"`) {
		t.Errorf("the workers are %.3000s", list)
	}
}

// BenchmarkBackfill reports the memory of backfills of 5 million times, beside a node that issues.
func BenchmarkBackfill(b *testing.B) {
	program, err := build()
	must(b, err)
	store := []string{"--db", "sqlite://" + b.TempDir() + "/firn.db"}
	n, err := harness.NewNode(program, b.TempDir(), "n", store...)
	must(b, err)
	defer n.Close()
	must(b, errors.Join(n.Start(b.Context()), n.WaitReady(b.Context())))
	for b.Loop() {
		before, err := n.IDs(b.Context(), 100_000)
		must(b, err)
		filled, peakBytes := backfillTwice(b, store, oldTimes(5_000_000, before))
		after, err := n.IDs(b.Context(), 100_000)
		must(b, err)
		wantDistinct(b, before, filled, after)
		b.ReportMetric(float64(peakBytes)/1e6, "peak-RSS-MB")
	}
}
