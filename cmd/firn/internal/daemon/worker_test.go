package daemon

import (
	"testing"
)

func TestOrdinalOf(t *testing.T) {
	for host, want := range map[string]int64{"firn-0": 0, "firn-12": 12, "web2-010": 10, "node7": 7, "firn-3.firn.ns1": 3} {
		if got, err := ordinalOf(host); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", host, got, err, want)
		}
	}
	for _, host := range []string{"", "firn", "firn-1a", "firn.ns1", "firn-99999999999999999999"} {
		if got, err := ordinalOf(host); err == nil {
			t.Errorf("%s: got %d, want an error", host, got)
		}
	}
}
