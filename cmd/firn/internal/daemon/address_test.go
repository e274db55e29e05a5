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
