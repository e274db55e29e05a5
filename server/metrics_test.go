package server

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
)

const deployDir = "../scripts/deploy/"

// requireTool skips the test if a program is missing, or fails it under FIRN_TEST_REQUIRE_SERVERS=1.
func requireTool(t *testing.T, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	if err != nil && os.Getenv("FIRN_TEST_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	must(t, err)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// everyMetric scrapes a node that has all features in use.
func everyMetric(t *testing.T) string {
	t.Helper()
	backend := stocked(t).backend(t)
	backend.Database = func() *coordinator.DatabaseHealth { return &coordinator.DatabaseHealth{Connected: true} }
	s := bind(t).runOn(backend)
	s.do("GET /nowhere")
	s.awaitMetric("firn_code_spaces 4")
	return s.do("GET /metrics").body
}

func TestPromtool(t *testing.T) {
	requireTool(t, "promtool")
	for _, args := range []string{"check rules alerts.yml", "test rules alerts_test.yml"} {
		promtool := exec.CommandContext(t.Context(), "promtool", strings.Fields(args)...)
		promtool.Dir = deployDir
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
	lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(everyMetric(t))
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, output)
	}
}

func TestAlertsAndManualMatchTheMetrics(t *testing.T) {
	metrics, rules, manual := everyMetric(t), readText(t, deployDir+"alerts.yml"), readText(t, "../docs/reference/metrics.md")
	all := func(pattern, text string) [][]string {
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		if len(found) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		return found
	}
	for _, name := range all(`firn_\w+`, rules) {
		if !regexp.MustCompile(`(?m)^` + name[0] + `[ {]`).MatchString(metrics) {
			t.Errorf("the rules use %s, which is not exported", name[0])
		}
	}
	for _, name := range all(`# TYPE (\w+)`, metrics) {
		if !strings.HasPrefix(name[1], "firn_process_") && !strings.Contains(manual, "`"+name[1]) {
			t.Errorf("the manual lacks %s", name[1])
		}
	}
	tests := readText(t, deployDir+"alerts_test.yml")
	for _, name := range all(`alert: (\w+)`, rules) {
		if !strings.Contains(tests, "alertname: "+name[1]+"\n") || !strings.Contains(manual, "`"+name[1]+"`") {
			t.Errorf("%s needs a test and a line in the manual", name[1])
		}
	}
}

func TestTheDashboardAsksForRealMetrics(t *testing.T) {
	requireTool(t, "promtool")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(readText(t, deployDir+"dashboard.json")), &dashboard))
	metrics, rules := everyMetric(t), "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			names := regexp.MustCompile(`(\w+)\{`).FindAllStringSubmatch(target.Expr, -1)
			if len(names) == 0 || slices.ContainsFunc(names, func(name []string) bool {
				return !strings.Contains(metrics, "\n"+name[1]+" ") && !strings.Contains(metrics, "\n"+name[0])
			}) {
				t.Errorf("%s names no metric, or one that is not exported", target.Expr)
			}
			rules += fmt.Sprintf("  - {record: panel%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	must(t, os.WriteFile(path, []byte(rules), 0o600))
	if output, err := exec.CommandContext(t.Context(), "promtool", "check", "rules", path).CombinedOutput(); err != nil || len(dashboard.Panels) == 0 {
		t.Errorf("the queries of %d panels: %v\n%s", len(dashboard.Panels), err, output)
	}
}

func TestAlertsKnowEveryFaultOfTheNode(t *testing.T) {
	var faults []string
	for _, entry := range errcode.All() {
		if entry.Status >= 500 {
			faults = append(faults, entry.Code)
		}
	}
	if want := `firn_errors_total{code=~"` + strings.Join(faults, "|") + `"}`; !strings.Contains(readText(t, deployDir+"alerts.yml"), want) {
		t.Errorf("FirnRequestsFailing must count %s", want)
	}
}
