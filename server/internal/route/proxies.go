package route

import (
	"bytes"
	"net"
	"net/netip"
	"slices"

	"github.com/valyala/fasthttp"
)

// address returns where a request comes from. Each proxy appends its own peer to X-Forwarded-For, and
// a client can write anything before that, so the list is read from the end while the hops are trusted.
func (r *Router) address(ctx *fasthttp.RequestCtx) netip.Addr {
	remote, _ := ctx.RemoteAddr().(*net.TCPAddr)
	address := remote.AddrPort().Addr().Unmap()
	if !r.trusts(address) {
		return address
	}
	for _, line := range slices.Backward(ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop, ok := parseHop(string(bytes.TrimSpace(line[comma+1:])))
			if !ok {
				return address
			}
			if address, line = hop, line[:max(comma, 0)]; !r.trusts(address) {
				return address
			}
		}
	}
	return address
}

func (r *Router) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(r.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(address.Unmap().WithZone("")) })
}

// parseHop allows a port, which some load balancers add.
func parseHop(text string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.WithZone(""), true
	}
	withPort, err := netip.ParseAddrPort(text)
	return withPort.Addr().WithZone(""), err == nil
}

// Proxied reports whether a request looks as if a proxy has passed it on. Unless it is set up
// otherwise, nginx adds no header and speaks HTTP/1.0. Any client can look so.
func Proxied(ctx *fasthttp.RequestCtx) bool {
	has := func(name string) bool { return len(ctx.Request.Header.Peek(name)) > 0 }
	return !ctx.Request.Header.IsHTTP11() || has(fasthttp.HeaderXForwardedFor) || has("X-Real-IP") || has(fasthttp.HeaderForwarded) || has(fasthttp.HeaderVia)
}
