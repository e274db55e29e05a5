package admit

import (
	"math"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxCallers is how many callers a Rate remembers.
	maxCallers = 16_384
	// forgetSample is how many of them are compared to choose one to forget.
	forgetSample = 64
)

// Caller is whom a rate applies to: a token's name, or else an address.
type Caller struct {
	Token   string
	Network netip.Prefix
}

// CallerAt counts an IPv6 /64 as one caller, since one host commonly has all of it.
func CallerAt(address netip.Addr) Caller {
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64)) // the length is in range
	return Caller{Network: network}
}

// OverRate is the error of a caller that has used up its allowance.
type OverRate struct{ RetryAfter time.Duration }

func (OverRate) Error() string { return "the caller is over its rate" }

// Rate keeps a token bucket for each caller. It is safe for concurrent use.
type Rate struct {
	perSecond         rate.Limit
	burst, maxCallers int

	mu      sync.Mutex
	buckets map[Caller]*bucket
}

type bucket struct {
	*rate.Limiter
	// The rest is for Attempt: its calls under way, those of them that are running, and a signal to one that waits.
	attempts, running int
	turn              chan struct{}
}

// NewRate lets each caller spend count in a period, and all of it at once. It returns nil, for no
// limit, unless count is positive.
func NewRate(count float64, period time.Duration) *Rate {
	if count <= 0 {
		return nil
	}
	return &Rate{
		perSecond:  rate.Limit(count / period.Seconds()),
		burst:      int(min(math.Ceil(count), math.MaxInt32)),
		maxCallers: maxCallers,
		buckets:    map[Caller]*bucket{},
	}
}

// Spend takes one from a caller's allowance, or returns an [OverRate].
func (r *Rate) Spend(who Caller) error {
	r.mu.Lock()
	b := r.bucketOf(who)
	r.mu.Unlock()
	if b.Allow() {
		return nil
	}
	return b.overRate()
}

func (b *bucket) overRate() OverRate {
	seconds := min(max((1-b.Tokens())/float64(b.Limit()), 1), math.MaxInt32)
	return OverRate{time.Duration(seconds * float64(time.Second))}
}

// bucketOf needs r.mu.
func (r *Rate) bucketOf(who Caller) *bucket {
	b := r.buckets[who]
	if b == nil {
		if len(r.buckets) >= r.maxCallers {
			r.forgetOne()
		}
		b = &bucket{Limiter: rate.NewLimiter(r.perSecond, r.burst), turn: make(chan struct{}, 1)}
		r.buckets[who] = b
	}
	return b
}

// forgetOne drops the caller that has spent least among a few. So a crowd of new callers is let in,
// and seldom resets a caller that is at its limit. Callers with an attempt under way are kept.
func (r *Rate) forgetOne() {
	var chosen Caller
	now, most, sampled := time.Now(), math.Inf(-1), 0
	for who, b := range r.buckets {
		if b.attempts > 0 {
			continue
		}
		if left := b.TokensAt(now); left > most {
			chosen, most = who, left
		}
		if sampled++; sampled == forgetSample {
			break
		}
	}
	delete(r.buckets, chosen)
}
