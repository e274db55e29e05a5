package daemon

import (
	"net"
	"net/netip"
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
