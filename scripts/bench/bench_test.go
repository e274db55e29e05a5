package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRoundsRotate(t *testing.T) {
	var order []int
	contender := func(n int) trial {
		return func() (sample, error) {
			order = append(order, n)
			return sample{perSecond: float64(n)}, nil
		}
	}
	outcomes, err := interleave(t.Context(), 3, contender(0), contender(1), contender(2))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(order, []int{0, 1, 2, 1, 2, 0, 2, 0, 1}) || !slices.Equal(outcomes[2].perSecond, series{2, 2, 2}) {
		t.Errorf("ran %v, with outcomes %v", order, outcomes)
	}
}

func TestVerdictRestsOnTheMedianOfRatios(t *testing.T) {
	var out report
	out.ratio("rate", series{10, 20, 30}, "peer", series{20, 10, 60}, atLeast(0.95)) // the medians are equal
	if want := "| rate | 20 | peer: 20 | 0.500 (0.500–2) | ≥ 0.95 | **missed** |\n"; markdownRow(out.rows[0]) != want {
		t.Errorf("got %q, want %q", out.rows[0], want)
	}
	if table, err := out.forPage([][2]string{{"rate", "peer"}}); err != nil || !strings.HasSuffix(table, "| rate | 20 | peer: 20 | 0.500 (0.500–2) |\n") {
		t.Errorf("the page would get %q, %v", table, err)
	}
	if _, err := out.forPage([][2]string{{"rate", "another peer"}}); err == nil {
		t.Error("the page would get a row that was not measured")
	}
}

func TestAnyErrorFailsARound(t *testing.T) {
	if s, err := parseWrk("summary: 500 2000000 1500 0 0\n"); err != nil || s != (sample{250, 1.5}) {
		t.Errorf("a clean round gave %v, %v", s, err)
	}
	for _, text := range []string{"summary: 500 2000000 1500 1 0\n", "summary: 500 2000000 1500 0 1\n", "summary: 0 2000000 0 0 0\n", "unable to connect"} {
		if _, err := parseWrk(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}

func TestRepeatedIDsCountAsFalls(t *testing.T) {
	stuck := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("7\n", batchCount))
	}))
	defer stuck.Close()
	if falls, err := countFalls(stuck.URL, 0); err != nil || falls != batchCount-1 {
		t.Errorf("got %d, %v", falls, err)
	}
}

func TestOnlyAPagesFiguresAreRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	for page, want := range map[string]string{
		"top\n" + figuresStart + "old\n" + figuresEnd + "\nfoot\n": "top\n" + figuresStart + "\nnew\n\n" + figuresEnd + "\nfoot\n",
		figuresEnd + "\n" + figuresStart:                           "",
		"no comments":                                              "",
	} {
		if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
		err := writePage(path, "new\n")
		if got, _ := os.ReadFile(path); string(got) != cmp.Or(want, page) || (err != nil) != (want == "") {
			t.Errorf("%q became %q, %v", page, got, err)
		}
	}
}

func TestABenchmarksMetricIsFoundByNameAndUnit(t *testing.T) {
	const text = "goos: linux\nBenchmarkDay/a/hits-2 9 1 ns/op 2 MB\nBenchmarkDay/a/hit-2 \t 100 \t 31.5 ns/op 7 MB-most 1.25 MB\n"
	if got, err := benchmarkMetric(text, "Day/a/hit", "MB"); got != 1.25 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := benchmarkMetric(text, "Day/a/miss", "MB"); err == nil {
		t.Errorf("a benchmark that did not run gave %v", got)
	}
}
