package fence

import (
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"testing"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// These are the stored formats as released. Every later release must read them.
const (
	stateV1 = `{"format":1,"store":"k3","incarnation":"run","phase":"in_doubt","generation":9,"workersFenced":true,"floor":5,"lateGeneration":9,` +
		`"incident":{"first":8,"reason":"why","raisedBy":"web","raisedAt":7,"historyEnd":3,"roll":["h1"],"nobodyRan":true,"reach":60,` +
		`"lost":{"from":3,"until":4},"forOperator":true,"lifter":"p1","skipped":"orders","takeovers":1,"movedTo":"redis://new","beingFilled":true}}`
	holderV1 = `{"format":1,"name":"web","process":"p1","checkIn":12,"admitted":true,"stopped":true,"period":500,"silence":4750,"reach":60,` +
		`"signed":8,"reclaiming":9,"keptCheckIn":10,"lost":{"from":3,"until":4},"unsure":true,"witness":true}`
	noteV1 = `{"format":1,"name":"web","job":"leases","address":"redis://old","store":"k3","cluster":"c1","holder":"h1","generation":9,` +
		`"checkIn":12,"checkInAt":4,"joinedAt":1,"boot":"b1","closed":true,"unsure":true,` +
		`"claims":{"7":{"worker":7,"token":"t","serial":2,"version":3,"from":1,"until":99}},` +
		`"marks":{"orders":{"name":"orders","next":1001,"step":1000,"delta":2,"remainder":1,"strict":true,"first":1,"bound":3001,"upToBound":true,"checkIn":11}},` +
		`"facts":[{"key":"space/s","data":"e30=","checkIn":10,"evictable":true}]}`
)

func checksummed(body string) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)
}

func itemOf(value string) base.Item { return base.Item{Key: "key", Value: []byte(value), Version: 1} }

func TestStoredFormatsReadBackWhole(t *testing.T) {
	if s, err := parseState(itemOf(stateV1), ""); err != nil || string(encode(s)) != stateV1 {
		t.Errorf("state: %s, %v", encode(s), err)
	}
	if h := parseHolder(itemOf(holderV1)); string(encode(h)) != holderV1 {
		t.Errorf("holder: %s", encode(h))
	}
	if n, torn, damaged, err := parseNote(checksummed(noteV1)); torn || damaged || err != nil || string(encode(n)) != noteV1 {
		t.Errorf("note: %s, %v", encode(n), err)
	}
}

func TestUnknownFormatsAreRefused(t *testing.T) {
	for _, value := range []string{`{"format":2,"phase":"open"}`, `{"format":1,"phase":"thawed"}`, `{}`, `x`} {
		if _, err := parseState(itemOf(value), ""); !errors.Is(err, base.ErrIncompatible) {
			t.Errorf("state %s: %v", value, err)
		}
	}
	if _, _, _, err := parseNote(checksummed(`{"format":2}`)); !errors.Is(err, base.ErrIncompatible) {
		t.Errorf("note: %v", err)
	}
	unknown := parseHolder(itemOf(`{"format":2,"stopped":true,"signed":9}`))
	s := State{Phase: Open}.raised(alarm{generation: 9}, []holder{unknown})
	if unsigned := tallyOf(s, []holder{unknown}).unsigned; len(unsigned) != 1 {
		t.Errorf("a holder of a later format counts as signed or stopped: %v", unsigned)
	}
}

func TestOnlyThePartsOfAnIncarnationThatBothHaveAreCompared(t *testing.T) {
	for _, c := range []struct {
		recorded, present  string
		replaced, recordIt bool
	}{
		{"system=1 timeline=1 table=5", "system=1 timeline=2 table=5", true, false},
		{"system=1 timeline=1 table=5", "table=5", false, false},
		{"table=5", "system=1 timeline=1 table=5", false, true},
		{"table=5", "system=1 table=6", true, true},
		{"abc", "def", true, false},
		{"abc", "", false, false},
		{"", "abc", false, true},
	} {
		s := State{Phase: Open, Incarnation: c.recorded, present: c.present, item: itemOf("")}
		if s.replaced() != c.replaced || s.needsRecording() != c.recordIt {
			t.Errorf("%+v: replaced %v, needs recording %v", c, s.replaced(), s.needsRecording())
		}
	}
}

func FuzzState(f *testing.F) {
	f.Add([]byte(stateV1))
	f.Add([]byte(holderV1))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parseState(itemOf(string(data)), "")
		if err != nil {
			s = State{Phase: Open}
		}
		raised := s.raised(alarm{}, []holder{parseHolder(itemOf(string(data)))})
		if raised.Format = format; !raised.refuses(NeedGrant) || !raised.refuses(NeedWorker) {
			t.Fatalf("%+v grants something", raised)
		}
		if _, err := parseState(itemOf(string(encode(raised))), ""); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzNote supplies the checksum, which the fuzzer would never guess.
func FuzzNote(f *testing.F) {
	f.Add(noteV1)
	f.Fuzz(func(t *testing.T, body string) {
		if n, torn, _, err := parseNote(checksummed(body)); err == nil && !torn {
			if again, _, _, err := parseNote(encodeEntry(n)); !reflect.DeepEqual(encode(again), encode(n)) {
				t.Fatalf("%+v, then %+v: %v", n, again, err)
			}
		}
	})
}
