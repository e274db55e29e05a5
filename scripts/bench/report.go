package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// report collects the table's rows and the chart's panels.
type report struct {
	rows   [][]string
	panels []panel
}

// target is what a figure or a ratio has to meet. The zero value is none.
type target struct {
	text  string
	holds func(float64) bool
}

func atLeast(bound float64) target {
	return target{"≥ " + plain(bound), func(v float64) bool { return v >= bound }}
}

func atMost(bound float64) target {
	return target{"≤ " + plain(bound), func(v float64) bool { return v <= bound }}
}

func under(bound float64) target {
	return target{"< " + plain(bound), func(v float64) bool { return v < bound }}
}

func exactly(want float64) target {
	return target{plain(want), func(v float64) bool { return v == want }}
}

func (t target) verdict(value float64) string {
	switch {
	case t.holds == nil:
		return ""
	case t.holds(value):
		return "met"
	}
	return "**missed**"
}

// figure adds a row whose target is for the figure itself.
func (r *report) figure(what string, value float64, t target) {
	r.addRow(what, rounded(value), "", "", t.text, t.verdict(value))
}

// ratio adds a row whose target is for the median of the rounds' ratios to a baseline.
func (r *report) ratio(what string, figure series, baselineName string, baseline series, t target) {
	ratios := figure.over(baseline)
	r.addRow(what, rounded(figure.median()), baselineName+": "+rounded(baseline.median()),
		fmt.Sprintf("%s (%s–%s)", rounded(ratios.median()), rounded(slices.Min(ratios)), rounded(slices.Max(ratios))),
		t.text, t.verdict(ratios.median()))
}

func (r *report) addRow(cells ...string) { r.rows = append(r.rows, cells) }

func markdownRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func (r *report) chart(title string, bars ...bar) { r.panels = append(r.panels, panel{title, bars}) }

func (r *report) markdown() string {
	table := "| Measure | firn | Baseline | Ratio (range) | Target | Result |\n|---|--:|---|--:|--:|---|\n"
	for _, cells := range r.rows {
		table += markdownRow(cells)
	}
	return table
}

// pageRows are those that the manual shows, each by its measure and any baseline.
var pageRows = [][2]string{
	{"`/id`, requests/s", "the limit"},
	{"`/id`, requests/s", "net/http + bwmarrin"},
	{"`/ids?count=1000`, one worker, IDs/s", "the cap"},
	{"`/ids?count=1000`, 16 workers, IDs/s", "the cap"},
	{"Generator, one goroutine, IDs/s", "bwmarrin"},
	{"`/seq/{tag}`, requests/s", "the limit"},
	{"`/codes/{space}?count=1000`, empty space, codes/s", ""},
	{"PostgreSQL, claims/s", "pgbench"},
	{"PostgreSQL, finishes/s", "pgbench"},
	{"PostgreSQL, keyed numbers with refs/s", "pgbench"},
	{"PostgreSQL, redemptions/s", "claims"},
	{"PostgreSQL, stored codes resolved/s", "the release"},
	{"MariaDB, claims/s", "the release"},
	{"SQLite, claims/s", "the release"},
	{"Redis, claims/s", "the release"},
	{"64 connections on `/id` and `/ids`, peak MB resident", ""},
}

// forPage returns a table of the wanted rows, without their targets.
func (r *report) forPage(wanted [][2]string) (string, error) {
	table := "| Measure | firn | Baseline | Ratio (range) |\n|---|--:|---|--:|\n"
	for _, want := range wanted {
		i := slices.IndexFunc(r.rows, func(cells []string) bool { return cells[0] == want[0] && strings.HasPrefix(cells[2], want[1]) })
		if i < 0 {
			return "", fmt.Errorf("--doc: no section measured %q", want)
		}
		table += markdownRow(r.rows[i][:4])
	}
	return table, nil
}

// rounded keeps three digits or so, which is all that the rounds agree on.
func rounded(value float64) string {
	switch {
	case value >= 1e6:
		return rounded(value/1e6) + " M"
	case value >= 1e4:
		return rounded(value/1e3) + " k"
	case value >= 100 || value == math.Trunc(value):
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%#.3g", value)
}

func plain(value float64) string {
	if value >= 1e6 {
		return rounded(value)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

const figuresStart, figuresEnd = "<!-- bench: start -->\n", "<!-- bench: end -->"

// splitPage returns all of a Markdown page but its figures. Both parts include their comment.
func splitPage(path string) (before, after string, err error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", "", fmt.Errorf("--doc: %w", err)
	}
	before, rest, _ := strings.Cut(string(page), figuresStart)
	_, after, found := strings.Cut(rest, figuresEnd)
	if !found {
		return "", "", fmt.Errorf("--doc: %s has no place for the figures; put the lines %s and %s around it",
			path, strings.TrimSpace(figuresStart), figuresEnd)
	}
	return before + figuresStart, figuresEnd + after, nil
}

func writePage(path, figures string) error {
	before, after, err := splitPage(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+"\n"+figures+"\n"+after), 0o644)
}
