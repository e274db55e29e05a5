package snowflake

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
)

func TestWhatIsNoIDIsRefused(t *testing.T) {
	id := ID(7)
	for _, text := range []string{`""`, `-1`, `"+1"`, `" 1"`, `1.0`, `9.24365E+17`, `9223372036854775808`, `"0x10"`, `"1_0"`, `true`} {
		if err := json.Unmarshal([]byte(text), &id); !errors.Is(err, ErrInvalidID) {
			t.Errorf("JSON %s: %v", text, err)
		}
	}
	for _, column := range []any{nil, int64(-1), uint64(math.MaxUint64), 1.0, "x"} {
		if err := id.Scan(column); !errors.Is(err, ErrInvalidID) {
			t.Errorf("column %#v: %v", column, err)
		}
	}
	if err := json.Unmarshal([]byte("null"), &id); err != nil || id != 7 {
		t.Errorf("the ID became %d: %v", id, err)
	}
}

func FuzzParseID(f *testing.F) {
	for _, seed := range []string{"0", "007", "9223372036854775807", "9223372036854775808", `"1"`, `"`, "１"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := ParseID(text)
		if err == nil && strings.TrimLeft(id.String(), "0") != strings.TrimLeft(text, "0") {
			t.Fatalf("%q gives %d", text, id)
		}
		if err != nil && len(err.Error()) > 600 {
			t.Fatalf("the error repeats %d bytes of input", len(err.Error()))
		}
		if id.UnmarshalJSON([]byte(text)) == nil && id < 0 {
			t.Fatalf("JSON %q gives %d", text, id)
		}
	})
}
