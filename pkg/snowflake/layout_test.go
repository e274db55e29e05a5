package snowflake

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func must[T any](t fataler) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func layoutOf(t fataler, spec string) Layout { return must[Layout](t)(ParseLayout(spec)) }

func TestDecodePublishedIDs(t *testing.T) {
	uid := must[Layout](t)(layoutOf(t, "time:29,worker:21,seq:13").WithUnit(time.Second))
	uid = must[Layout](t)(uid.WithEpoch(time.UnixMilli(1474300800000)))
	for _, c := range []struct {
		layout Layout
		id     ID
		want   Parts
	}{
		{layoutOf(t, "twitter"), 1541815603606036480, Parts{time.Date(2022, 6, 28, 16, 7, 40, 105e6, time.UTC), 11, 26, 0}},
		{layoutOf(t, "leaf"), 1169786042799259000, Parts{time.UnixMilli(1567733700834).UTC(), 0, 39, 3448}},
		{layoutOf(t, "mybatis-plus"), 1541815603606036480, Parts{time.Date(2022, 6, 28, 16, 7, 40, 105e6, time.UTC), 11, 26, 0}},
		{layoutOf(t, "katsubushi"), 354101311794212865, Parts{time.Date(2017, 9, 4, 3, 12, 11, 615e6, time.UTC), 0, 999, 1}},
		{uid, 180363646902239241, Parts{time.UnixMilli(1484799346000).UTC(), 0, 4, 9}},
		{layoutOf(t, "sonyflake"), 3<<24 | 2<<16 | 1, Parts{time.UnixMilli(1409529600030).UTC(), 0, 1, 2}},
	} {
		if got, err := c.layout.Decode(c.id); err != nil || got != c.want {
			t.Errorf("%d in %s: got %+v, %v; want %+v", c.id, c.layout, got, err, c.want)
		}
	}
}

func TestPresetSpans(t *testing.T) {
	for name, want := range map[string]string{
		"default": "2019-12-31 2089-09-06", "classic": "2019-12-31 2089-09-06", "js53": "2019-12-31 2156-02-06",
		"leaf": "2010-11-04 2080-07-10", "twitter": "2010-11-04 2080-07-10", "baidu": "2016-05-19 2024-11-20",
		"sonyflake": "2014-09-01 2188-11-16", "discord": "2015-01-01 2084-09-06",
		"mybatis-plus": "2010-11-04 2080-07-10", "hutool": "2010-11-04 2080-07-10", "bwmarrin": "2010-11-04 2080-07-10",
		"shardingsphere": "2016-11-01 2086-07-08", "cosid": "2019-12-24 2089-08-30", "idgen": "2015-01-01 2084-09-06",
		"katsubushi": "2015-01-01 2084-09-06", "yitter": "2020-02-19 2089-10-26", "tsid": "2020-01-01 2089-09-06",
		"instagram": "2011-08-24 2046-06-27", "mastodon": "1970-01-01 6429-10-17", "sonyflake2": "2025-01-01 2199-03-19",
	} {
		l := layoutOf(t, name)
		if got := l.Epoch().Format(time.DateOnly) + " " + l.End().Format(time.DateOnly); got != want {
			t.Errorf("%s spans %s, want %s", name, got, want)
		}
	}
	js53 := layoutOf(t, "js53")
	if _, greatest, _ := js53.Bounds(js53.Epoch(), js53.End()); greatest != 1<<53-1 {
		t.Errorf("the greatest js53 ID is %d", greatest)
	}
	if _, err := js53.Decode(1 << 53); !errors.Is(err, ErrInvalidID) {
		t.Errorf("2^53 in js53: %v", err)
	}
}

func TestTheGreatestIDOfAPreset(t *testing.T) {
	for name, want := range map[string]ID{"yitter": 1<<53 - 1, "tsid": math.MaxInt64, "instagram": math.MaxInt64, "mastodon": math.MaxInt64} {
		l := layoutOf(t, name)
		if _, greatest, err := l.Bounds(l.Epoch(), l.End()); greatest != want {
			t.Errorf("%s: got %d, %v; want %d", name, greatest, err, want)
		}
	}
}

func TestALayoutWithNoWorkerIsForDecodingOnly(t *testing.T) {
	l := layoutOf(t, "mastodon")
	if got, err := l.Decode(1700000000123<<16 | 65535); got != (Parts{time.UnixMilli(1700000000123).UTC(), 0, 0, 65535}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := NewFixed(Config{Layout: l}, 0); err == nil || !strings.Contains(err.Error(), "decoding only") {
		t.Errorf("a generator: %v", err)
	}
}

func TestParseLayoutNamesTheFault(t *testing.T) {
	for spec, want := range map[string]string{
		"":                                       "unknown layout",
		"tweeter":                                "want one of default, classic",
		"time:41,worker:10":                      "want the fields",
		"worker:10,time:41,seq:12":               "time must come first",
		"time:41,worker:10,seq:14":               "take 65 bits",
		"time:41,node:10,seq:12":                 `unknown field "node"`,
		"time:41,worker:5,worker:5,seq:12":       "worker is given twice",
		"time:41,worker:0,seq:12":                "want 1 to 62",
		"time:62,datacenter:62,worker:62,":       `unknown field ""`,
		"time:62,datacenter:62,worker:62,seq:62": "take 248 bits",
	} {
		if _, err := ParseLayout(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
	for _, unit := range []time.Duration{0, 1500 * time.Microsecond, time.Minute} {
		if _, err := DefaultLayout().WithUnit(unit); err == nil {
			t.Errorf("unit %s was accepted", unit)
		}
	}
	if _, err := DefaultLayout().WithEpoch(time.UnixMilli(-1)); err == nil {
		t.Error("an epoch before 1970 was accepted")
	}
}

func TestBoundsOutsideTheLayout(t *testing.T) {
	l := DefaultLayout()
	if _, _, err := l.Bounds(time.Unix(0, 0), time.Unix(1, 0)); !errors.Is(err, ErrBeforeEpoch) {
		t.Error(err)
	}
	if _, _, err := l.Bounds(l.End(), l.End()); !errors.Is(err, ErrTimeExhausted) {
		t.Error(err)
	}
	if _, _, err := l.Bounds(l.End(), l.Epoch()); err == nil {
		t.Error("a span that runs backwards was accepted")
	}
	if least, greatest, err := l.Bounds(time.Time{}, l.End().AddDate(9000, 0, 0)); least != 0 || greatest != math.MaxInt64 || err != nil {
		t.Errorf("all time: %d to %d, %v", least, greatest, err)
	}
}

func FuzzParseLayout(f *testing.F) {
	for _, seed := range append(Presets(), "time:62,worker:1,seq:1", " Time : 1, seq:31, worker:31", "time:2,worker:31,seq:31") {
		f.Add(seed, int64(math.MaxInt64))
	}
	f.Fuzz(func(t *testing.T, spec string, id int64) {
		l, err := ParseLayout(spec)
		if err != nil {
			return
		}
		if again := layoutOf(t, l.String()); again.String() != l.String() || !l.End().After(l.Epoch()) {
			t.Fatalf("%q gives %s, then %s, ending %s", spec, l, again, l.End())
		}
		if parts, err := l.Decode(ID(id)); err == nil {
			if least, greatest, err := l.Bounds(parts.Time, parts.Time); err != nil || ID(id) < least || ID(id) > greatest {
				t.Fatalf("%d is outside the bounds of its own time, %d to %d: %v", id, least, greatest, err)
			}
		}
	})
}
