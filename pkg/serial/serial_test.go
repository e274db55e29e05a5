package serial

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/segment"
)

func define(format string, reset Reset) Definition {
	return Definition{Name: "t", Format: format, Reset: reset, Keyed: true, Start: 1, Step: 1, Secret: []byte("0123456789abcdef")}
}

func printerOf(t *testing.T, d Definition) *Printer {
	t.Helper()
	p, err := NewPrinter(d)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFormatsPrint(t *testing.T) {
	for format, want := range map[string]string{
		"": "123", "ORD-{yyyy}{mm}{dd}-{n:6}": "ORD-20260105-000123", "{n:2}": "123", `发票/{key}/"{yy}"/{n}`: `发票/Acme /"26"/123`,
		"{scrambled:8}": "11475216", "{scrambled:18}": "689634907434830254", // issued numbers depend on this order
	} {
		if got := printerOf(t, define(format, Never)).Print("Acme ", 20260105, 123); got != want {
			t.Errorf("%q printed %q, want %q", format, got, want)
		}
	}
}

func TestDefinitionsThatCouldRepeatOrMisleadAreRefused(t *testing.T) {
	edited := func(edit func(*Definition)) Definition {
		d := define("{key}-{scrambled:3}", Never)
		edit(&d)
		return d
	}
	for _, c := range []struct {
		d    Definition
		want string
	}{
		{define("", Daily), "whole date"}, {define("{mm}{dd}{n}", Daily), "whole date"}, {define("{yyyy}{dd}{n}", Daily), "whole date"},
		{define("{yyyy}{n}", Monthly), "the month"}, {define("{mm}{n}", Yearly), "the year"}, {define("{n}", "weekly"), "daily, monthly"},
		{define("ORD", Never), "exactly one"}, {define("{n}{scrambled:4}", Never), "exactly one"},
		{define("{n}{MM}", Never), "{MM} is none"}, {define("{n}}", Never), "} is none"}, {define("{scrambled}", Never), "is none"},
		{define("{n:0}", Never), "1 to 18"}, {define("{n:99999999999999999999}", Never), "1 to 18"}, {define("{n}\n", Never), "control"},
		{define("{key}{n}", Never), "no digit"}, {define("A-{key}0{yyyy}{n:6}", Yearly), "no digit"}, {define("{n}{key}-", Never), "no digit"},
		{edited(func(d *Definition) { d.Keyed = false }), "only a keyed"},
		{edited(func(d *Definition) { d.Zone = "Local" }), "time zone"},
		{edited(func(d *Definition) { d.Zone = "Mars/Olympus" }), "time zone"},
		{edited(func(d *Definition) { d.Zone = "posixrules" }), "time zone"},
		{edited(func(d *Definition) { d.Zone = "Asia/tokyo" }), "time zone"},
		{edited(func(d *Definition) { d.Start = 1000 }), "at most 999"},
		{edited(func(d *Definition) { d.Keep = -1 }), "keep refs"},
		{edited(func(d *Definition) { d.Secret = nil }), "secret"},
		{edited(func(d *Definition) { d.Name = strings.Repeat("n", 101) }), "100 characters"},
	} {
		if _, err := NewPrinter(c.d); !errors.Is(err, segment.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v, want %q", c.d, err, c.want)
		}
	}
}

func TestScramblingIsAPermutationThatDiffersByKeyAndPeriod(t *testing.T) {
	for digits := 1; digits <= 4; digits++ {
		p, seen := printerOf(t, define(fmt.Sprintf("{yyyy}{scrambled:%d}", digits), Yearly)), map[string]bool{}
		for number := range p.End() {
			// The day within the period must not matter.
			text := p.Print("a", 20260101+Date(number%28), number)
			if seen[text] || len(text) != 4+digits {
				t.Fatalf("number %d printed %s", number, text)
			}
			seen[text] = true
		}
	}
	p := printerOf(t, define("{scrambled:12}{yy}", Yearly))
	if first := p.Print("a", 20260101, 1)[:12]; first == p.Print("b", 20260101, 1)[:12] || first == p.Print("a", 20270101, 1)[:12] {
		t.Errorf("another key or year also begins with %s", first)
	}
}

func TestPeriodsBeginAtMidnightInTheZone(t *testing.T) {
	for _, c := range []struct {
		zone, moment string
		reset        Reset
		want         Date
	}{
		{"Asia/Shanghai", "2026-12-31T15:59:59Z", Daily, 20261231}, {"Asia/Shanghai", "2026-12-31T16:00:00Z", Yearly, 20270101},
		{"America/Santiago", "2027-04-04T03:30:00Z", Daily, 20270403}, // the hour before midnight comes twice
		{"", "2026-12-31T23:59:59Z", Monthly, 20261201}, {"", "2026-12-31T23:59:59Z", Never, 0},
	} {
		d := define("{yyyy}{mm}{dd}{n}", c.reset)
		d.Zone = c.zone
		moment, _ := time.Parse(time.RFC3339, c.moment)
		if p := printerOf(t, d); p.Period(p.Date(moment)) != c.want {
			t.Errorf("%+v: got %d", c, p.Period(p.Date(moment)))
		}
	}
}

func TestKeysAndRefsAreOneLineOfText(t *testing.T) {
	d := define("", Never)
	for _, text := range []string{"a\nb", "a\rb", "\x00", "a\u0085", "a\u2028", "\xff", strings.Repeat("k", 256)} {
		if d.Check(Request{Key: text, Count: 1}) == nil || d.Check(Request{Key: "k", Ref: text, Count: 1}) == nil {
			t.Errorf("%q passed", text)
		}
	}
	if err := d.Check(Request{Key: `租户/"é" `, Ref: strings.Repeat("r", 255), Count: MaxCount}); err != nil {
		t.Error(err)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("ORD-{yyyy}{mm}{dd}-{n:6}", int64(1), int64(10))
	f.Add("{n}{yy}{mm}{dd}-{key}", int64(1), int64(1))
	f.Add("{yy}{mm}{dd}{key}{n}", int64(11), int64(1))
	f.Fuzz(func(t *testing.T, format string, a, b int64) {
		p, err := NewPrinter(define(format, Daily))
		if err != nil || min(a, b) < 0 || max(a, b) >= p.End() {
			return
		}
		if text := p.Print("k", 20261111, a); text == p.Print("k", 20261112, b) || a != b && text == p.Print("k", 20261111, b) {
			t.Errorf("%q prints %s twice", format, text)
		} else if strings.Contains(format, "{key}") && slices.Contains([]string{p.Print("k1", 20261111, b), p.Print("1k", 20261111, b)}, text) {
			t.Errorf("%q prints %s for two keys", format, text)
		}
	})
}
