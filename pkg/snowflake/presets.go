package snowflake

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// defaultEpochMs is 2019-12-31T16:00Z, midnight of 2020 in UTC+8. The Java generators that call it
// "2020-01-01" use this number, and IDs must agree with theirs.
const defaultEpochMs = 1577808000000

const twitterEpochMs = 1288834974657

var presets = []struct {
	name, fields    string
	epochMs, unitMs int64
}{
	{"default", "time:41,worker:10,seq:12", defaultEpochMs, 1},
	{"classic", "time:41,datacenter:5,worker:5,seq:12", defaultEpochMs, 1},
	{"js53", "time:32,worker:5,seq:16", defaultEpochMs, 1000},
	{"leaf", "time:41,worker:10,seq:12", twitterEpochMs, 1},
	{"twitter", "time:41,datacenter:5,worker:5,seq:12", twitterEpochMs, 1},
	{"baidu", "time:28,worker:22,seq:13", 1463673600000, 1000},
	{"sonyflake", "time:39,seq:8,worker:16", 1409529600000, 10},
	{"discord", "time:42,datacenter:5,worker:5,seq:12", 1420070400000, 1},
	{"mybatis-plus", "time:41,datacenter:5,worker:5,seq:12", twitterEpochMs, 1},
	{"hutool", "time:41,datacenter:5,worker:5,seq:12", twitterEpochMs, 1},
	{"bwmarrin", "time:41,worker:10,seq:12", twitterEpochMs, 1},
	{"shardingsphere", "time:41,worker:10,seq:12", 1477958400000, 1}, // midnight in UTC; its own is midnight in the JVM's zone
	{"cosid", "time:41,worker:10,seq:12", 1577203200000, 1},
	{"idgen", "time:41,worker:10,seq:12", 1420070400000, 1},
	{"katsubushi", "time:41,worker:10,seq:12", 1420070400000, 1},
	{"yitter", "time:41,worker:6,seq:6", 1582136402000, 1},
	{"tsid", "time:42,worker:10,seq:12", 1577836800000, 1},
	{"instagram", "time:41,worker:13,seq:10", 1314220021721, 1},
	{"mastodon", "time:48,seq:16", 0, 1},
	{"sonyflake2", "time:39,seq:8,worker:16", 1735689600000, 10},
}

// Presets returns the names that [ParseLayout] knows.
func Presets() []string {
	names := make([]string, len(presets))
	for i, preset := range presets {
		names[i] = preset.name
	}
	return names
}

// DefaultLayout returns the preset "default": 41 bits of milliseconds, 10 of worker, 12 of sequence.
func DefaultLayout() Layout {
	layout, _ := ParseLayout("default")
	return layout
}

// ParseLayout reads the name of a preset, or fields from high to low such as
// "time:41,datacenter:5,worker:5,seq:12". Time comes first and datacenter is optional. A list of
// fields has the default epoch and unit. A layout with no worker, such as "mastodon", is for
// decoding only. "shardingsphere" has the epoch of a JVM that runs in UTC; see [Layout.WithEpoch].
func ParseLayout(spec string) (Layout, error) {
	layout, fields := Layout{epochMs: defaultEpochMs, unitMs: 1}, strings.ToLower(strings.TrimSpace(spec))
	for _, preset := range presets {
		if preset.name == fields {
			layout, fields = Layout{epochMs: preset.epochMs, unitMs: preset.unitMs}, preset.fields
		}
	}
	if !strings.Contains(fields, ":") {
		return Layout{}, fmt.Errorf("unknown layout %.60q: want one of %s, or fields such as %s",
			spec, strings.Join(Presets(), ", "), presets[0].fields)
	}
	if err := layout.setFields(strings.Split(fields, ",")); err != nil {
		return Layout{}, fmt.Errorf("layout %.60q: %w", spec, err)
	}
	return layout, nil
}

type namedField struct {
	name string
	*field
}

func (l *Layout) namedFields() []namedField {
	return []namedField{{"time", &l.time}, {"datacenter", &l.datacenter}, {"worker", &l.worker}, {"seq", &l.sequence}}
}

func (l *Layout) setFields(highToLow []string) error {
	known, total := l.namedFields(), uint8(0)
	for _, item := range slices.Backward(highToLow) {
		name, width, _ := strings.Cut(item, ":")
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(known, func(f namedField) bool { return f.name == name })
		bits, err := strconv.ParseUint(strings.TrimSpace(width), 10, 8)
		switch {
		case i < 0:
			return fmt.Errorf("unknown field %.20q: want time, datacenter, worker or seq", name)
		case known[i].bits != 0:
			return fmt.Errorf("%s is given twice", name)
		case err != nil || bits < 1 || bits > 62:
			return fmt.Errorf("%s has %.20q bits: want 1 to 62", name, width)
		}
		*known[i].field = field{bits: uint8(bits), shift: total}
		total += uint8(bits)
	}
	switch {
	case l.time.bits == 0 || l.sequence.bits == 0:
		return fmt.Errorf("want the fields time, worker and seq, as in %s", presets[0].fields)
	case l.time.shift+l.time.bits != total:
		return fmt.Errorf("time must come first, as in %s", presets[0].fields)
	case total > 64 || l.time.shift > 62:
		return fmt.Errorf("the fields take %d bits, but an ID has 63 beside its sign", total)
	}
	return nil
}

// String returns the layout's fields in the form that [ParseLayout] reads, without epoch and unit.
func (l Layout) String() string {
	fields := slices.DeleteFunc(l.namedFields(), func(f namedField) bool { return f.bits == 0 })
	slices.SortFunc(fields, func(a, b namedField) int { return cmp.Compare(b.shift, a.shift) })
	items := make([]string, len(fields))
	for i, f := range fields {
		items[i] = fmt.Sprintf("%s:%d", f.name, f.bits)
	}
	return strings.Join(items, ",")
}
