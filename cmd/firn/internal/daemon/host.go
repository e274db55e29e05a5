package daemon

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

// reachableIP returns an address at which an operator can find a node that is bound to the given one.
func reachableIP(bound netip.Addr) netip.Addr {
	if !bound.IsUnspecified() {
		return bound.Unmap()
	}
	addresses, _ := net.InterfaceAddrs() // the result is only a label, so loopback will do if this fails
	return bestIP(addresses)
}

// bestIP prefers the first routable IPv4 address, then the first IPv6 one, then loopback.
func bestIP(addresses []net.Addr) netip.Addr {
	best := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for _, address := range addresses {
		prefix, _ := netip.ParsePrefix(address.String())
		switch ip := prefix.Addr(); {
		case !ip.IsGlobalUnicast():
		case ip.Is4():
			return ip
		case best.IsLoopback():
			best = ip
		}
	}
	return best
}

// ParseWorkerID reads a number, or "ordinal" for the one that ends the host's name.
func ParseWorkerID(text string) (int64, error) {
	if text != "ordinal" {
		return cli.ParseNumber[int64](text)
	}
	host, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	return ordinalOf(host)
}

// ordinalPattern looks at the first label only, since a pod's host name may be fully qualified.
var ordinalPattern = regexp.MustCompile(`^[^.]*?([0-9]+)(\.|$)`)

func ordinalOf(host string) (int64, error) {
	match := ordinalPattern.FindStringSubmatch(host)
	if match == nil {
		return 0, fmt.Errorf("the host's name %q does not end in a number, as firn-0 does: give the number itself", host)
	}
	return cli.ParseNumber[int64](match[1])
}
