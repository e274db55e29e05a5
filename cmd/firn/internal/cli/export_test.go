package cli

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
)

func TestAnExportKeepsTextAsText(t *testing.T) {
	long := strings.Repeat("1", 127)
	for text, want := range map[string]string{
		"": "", "k7m2xq": "k7m2xq", `租户, "甲"`: `租户, "甲"`, "market": "market", "two\nlines": "two\nlines",
		"23e456": `="23e456"`, "000123": `="000123"`, "mar234": `="mar234"`, "True": `="True"`, "acme ": `="acme "`,
		`=HYPERLINK("x")`: `="=HYPERLINK(""x"")"`, "+1": `="+1"`, "@a": `="@a"`, "a;=1": `="a;=1"`, long + "2": `="` + long + `"&"2"`,
	} {
		var asCSV, asJSON strings.Builder
		for _, out := range []*strings.Builder{&asCSV, &asJSON} {
			export := NewExport(out, out == &asJSON, Column{Name: "key"}, Column{Name: "next", Plain: true})
			if err := export.Row(text, "7"); err != nil || export.Close() != nil {
				t.Fatal(err)
			}
		}
		rows, err := csv.NewReader(strings.NewReader(asCSV.String())).ReadAll()
		if err != nil || len(rows) != 2 || rows[0][0] != "\ufeffkey" || rows[1][0] != want || rows[1][1] != "7" {
			t.Errorf("%q gave %q, %v; want %q", text, rows, err, want)
		}
		var record struct{ Key, Next string }
		if err := json.Unmarshal([]byte(asJSON.String()), &record); err != nil || record.Key != text || record.Next != "7" {
			t.Errorf("%q gave %s", text, &asJSON)
		}
	}
}
