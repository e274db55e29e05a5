package coordinator

import (
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// These are the stored formats as released. Every later release must read them.
const (
	recordV1   = `{"ip":"10.0.0.5","port":"8080","timestamp":1798194256885,"reservedUntil":1798197856885,"holder":"web-1:8080","role":"active","token":"9f2c"}`
	identityV1 = `{"format":1,"cluster":"3358","layout":"time:41,worker:10,seq:12","unitMs":1,"epochMs":1577808000000,"datacenter":0,"parent":3}`
	journalV1  = `{"format":1,"stamp":"boot/1/2/3","store":"zk://zk1:2181/snowflake","workerId":-1,"cluster":` + identityV1 +
		`,"nextWorker":2,"workers":[{"key":"a-0000000000","worker":0,"token":"9f2c","version":7,"active":true,"timestamp":1,"mark":2,"ceiling":3}]}`
)

func checksummed(body string) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)
}

func TestReleasedFormatsReadBackWhole(t *testing.T) {
	if r, author := parseRecord([]byte(recordV1)); author != byFirn || string(r.encode()) != recordV1 {
		t.Errorf("record: %+v", r)
	}
	if id, err := parseIdentity([]byte(identityV1)); err != nil || string(id.encode()) != identityV1 {
		t.Errorf("identity: %+v, %v", id, err)
	}
	if j, err := parseJournal(checksummed(journalV1)); err != nil || !slices.Equal(j.encode(), checksummed(journalV1)) {
		t.Errorf("journal: %+v, %v", j, err)
	}
	if _, err := parseJournal(checksummed(`{"format":2,"workers":"other"}`)); !errors.Is(err, ErrIncompatible) {
		t.Errorf("a later journal: %v", err)
	}
}

func TestOnlyFirnsRecordsAreEverFree(t *testing.T) {
	for data, want := range map[string]authorship{
		`{"ip":"10.0.0.9","port":"8080","timestamp":1}`: byOther,
		``: unreadable, `null`: unreadable, `{}`: unreadable, `[]`: unreadable,
		`{"timestamp":1,"role":"released"}`:                        unreadable,
		`{"timestamp":1,"reservedUntil":null,"role":"released"}`:   unreadable,
		`{"timestamp":1,"reservedUntil":2}`:                        unreadable,
		`{"timestamp":1,"reservedUntil":2,"role":"resting"}`:       unreadable,
		`{"timestamp":1,"reservedUntil":"2","role":"released"}`:    unreadable,
		`{"timestamp":1e18,"reservedUntil":2,"role":"released"}`:   unreadable,
		`{"timestamp":1,"reservedUntil":-2,"role":"released"}`:     unreadable,
		`{"timestamp":1,"reservedUntil":2,"role":"released"} more`: unreadable,
	} {
		p := surveyPool(Snapshot{Entries: []Entry{{Data: []byte(data)}}, NextWorker: 1}, claimant{workers: 1, nowMs: 9, storeMs: 9})
		if _, got := parseRecord([]byte(data)); got != want || p.free() != 0 {
			t.Errorf("%s: authorship %d, %d free", data, got, p.free())
		}
	}
}

func anyJournal(t *rapid.T) *journal {
	ms := rapid.Int64Range(0, latestTimeMs)
	return &journal{Format: journalFormat, Workers: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) journalWorker {
		return journalWorker{Key: rapid.String().Draw(t, "key"), MarkMs: ms.Draw(t, "mark"), CeilingMs: ms.Draw(t, "ceiling")}
	}), 1, 3).Draw(t, "workers")}
}

func TestATornJournalIsTheOldOneTheNewOneOrNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := anyJournal(t), anyJournal(t)
		old, written := before.encode(), after.encode()
		cut := rapid.IntRange(0, len(written)).Draw(t, "cut")
		got, err := parseJournal(slices.Concat(written[:cut], old[min(cut, len(old)):]))
		if !reflect.DeepEqual(got, after) && (cut == len(written) || err == nil && !reflect.DeepEqual(got, before)) {
			t.Fatalf("read %+v, %v", got, err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(recordV1))
	f.Add([]byte(`{"ip":"10.0.0.9","port":"8080","timestamp":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, author := parseRecord(data); author == byFirn {
			if again, _ := parseRecord(r.encode()); again != r || !validTime(r.floorMs()) {
				t.Fatalf("%+v, then %+v", r, again)
			}
		}
	})
}

func FuzzIdentity(f *testing.F) {
	f.Add([]byte(identityV1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if id, err := parseIdentity(data); err == nil {
			if again, _ := parseIdentity(id.encode()); again != id {
				t.Fatalf("%+v, then %+v", id, again)
			}
		} else if !errors.Is(err, ErrIncompatible) {
			t.Fatal(err)
		}
	})
}

// FuzzJournal supplies the checksum, which the fuzzer would never guess.
func FuzzJournal(f *testing.F) {
	f.Add(journalV1)
	f.Fuzz(func(t *testing.T, body string) {
		if j, err := parseJournal(checksummed(body)); err == nil {
			if again, err := parseJournal(j.encode()); !reflect.DeepEqual(again, j) {
				t.Fatalf("%+v, then %+v: %v", j, again, err)
			}
		}
	})
}
