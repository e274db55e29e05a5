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
	rows   []string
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

func (r *report) addRow(cells ...string) {
	r.rows = append(r.rows, "| "+strings.Join(cells, " | ")+" |\n")
}

func (r *report) chart(title string, bars ...bar) { r.panels = append(r.panels, panel{title, bars}) }

func (r *report) markdown() string {
	return "| Measure | firn | Baseline | Ratio (range) | Target | Result |\n|---|--:|---|--:|--:|---|\n" + strings.Join(r.rows, "")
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
