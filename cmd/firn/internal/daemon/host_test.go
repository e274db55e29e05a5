package daemon

import (
	"net"
	"testing"
)

func TestBestIP(t *testing.T) {
	for want, networks := range map[string][]string{
		"127.0.0.1":   {"::1/128", "fe80::1/64"},
		"2001:db8::5": {"127.0.0.1/8", "169.254.0.9/16", "2001:db8::5/64", "2001:db8::6/64"},
		"10.0.0.5":    {"127.0.0.1/8", "2001:db8::5/64", "10.0.0.5/24", "172.17.0.1/16"},
	} {
		var addresses []net.Addr
		for _, network := range networks {
			ip, parsed, _ := net.ParseCIDR(network)
			addresses = append(addresses, &net.IPNet{IP: ip, Mask: parsed.Mask})
		}
		if got := bestIP(addresses); got.String() != want {
			t.Errorf("%v: got %s, want %s", networks, got, want)
		}
	}
}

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
