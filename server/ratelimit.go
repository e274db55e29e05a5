package server

import (
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"
)

// caller is whom a limit applies to: a token's name, or else an address.
type caller struct {
	token   string
	network netip.Prefix
}

// callerOf believes no header about the address, since any client can send one.
func callerOf(ctx *fasthttp.RequestCtx) caller {
	if t := tokenOf(ctx); t != nil {
		return caller{token: t.name}
	}
	remote, _ := ctx.RemoteAddr().(*net.TCPAddr)
	return callerAt(remote.AddrPort().Addr())
}

// callerAt counts an IPv6 /64 as one caller, since one host commonly has all of it.
func callerAt(address netip.Addr) caller {
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64)) // the length is in range
	return caller{network: network}
}

// allowance is one caller's token bucket.
type allowance struct {
	*rate.Limiter
	// The rest is for missLimit.
	users, undecided int
	turn             chan struct{}
}

// allowances holds a bucket for each of a bounded number of callers.
type allowances struct {
	perSecond  rate.Limit
	burst      int
	maxCallers int

	mu       sync.Mutex
	byCaller map[caller]*allowance
}

// newAllowances lets a caller spend count in each period, and all of it at once.
func newAllowances(count float64, period time.Duration, maxCallers int) *allowances {
	return &allowances{
		perSecond:  rate.Limit(count / period.Seconds()),
		burst:      int(min(math.Ceil(count), math.MaxInt32)),
		maxCallers: maxCallers,
		byCaller:   map[caller]*allowance{},
	}
}

// of needs mu.
func (as *allowances) of(who caller) *allowance {
	a := as.byCaller[who]
	if a == nil {
		if len(as.byCaller) >= as.maxCallers {
			as.forgetOne()
		}
		a = &allowance{Limiter: rate.NewLimiter(as.perSecond, as.burst)}
		as.byCaller[who] = a
	}
	return a
}

// forgetOne drops the caller that has spent least among a few, so that a crowd neither locks
// newcomers out nor readily frees a caller that is at its limit. Those in use are bounded by the
// connections, and stay.
func (as *allowances) forgetOne() {
	var chosen caller
	now, most, sampled := time.Now(), math.Inf(-1), 0
	for who, a := range as.byCaller {
		if a.users > 0 {
			continue
		}
		if left := a.TokensAt(now); left > most {
			chosen, most = who, left
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	delete(as.byCaller, chosen)
}

// spend takes one request from a caller's allowance, or returns a 429.
func (as *allowances) spend(who caller) error {
	as.mu.Lock()
	a := as.of(who)
	as.mu.Unlock()
	if a.Allow() {
		return nil
	}
	return a.refusal(codeRateLimited, "this token or address is over the node's rate limit; slow down, or ask for batches")
}

func (a *allowance) refusal(code, message string) *httpError {
	seconds := min(max((1-a.Tokens())/float64(a.Limit()), 1), math.MaxInt32)
	return &httpError{status: fasthttp.StatusTooManyRequests, Code: code, Message: message, retryAfter: time.Duration(seconds * float64(time.Second))}
}
