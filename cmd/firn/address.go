package main

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
)

const defaultListen = "127.0.0.1:8080"

func parseListen(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%.60q is not an address: want one such as %s, [::1]:8080 or :8080", text, defaultListen)
	}
	return text, nil
}

// reachableIP returns an address at which an operator can find a node that is bound to the given one.
func reachableIP(bound netip.Addr) netip.Addr {
	if !bound.IsUnspecified() {
		return bound.Unmap()
	}
	addresses, _ := net.InterfaceAddrs() // the result is only a label, so loopback will do without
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
