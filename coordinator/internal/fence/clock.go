package fence

import (
	"time"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/snowflake"
)

// clockToleranceMs is how far the store's clock may be ahead of the expected time and still be believed.
const clockToleranceMs = 500

// trustedClock is the store's clock without its steps forward, which would end holds early and free
// codes that are still live. After a step it goes on by this host's monotonic clock, until the store's
// comes back, or until every hold from before the step has ended and this host's wall clock agrees.
type trustedClock struct {
	known bool
	// originMs is the trusted Unix ms when Clock.Elapsed was 0.
	originMs int64
	// agreed is set while the store's clock has been seen to agree with this host's since its last step.
	agreed bool
	// leadMs is how far the store's clock is ahead of the trusted one, or 0, and aheadAt when that began.
	leadMs  int64
	aheadAt time.Duration
}

// observe takes the store's time of a write that was sent at sentAt and has just been acknowledged.
func (c *trustedClock) observe(clock snowflake.Clock, storeMs int64, sentAt time.Duration) {
	now := clock.Elapsed()
	least, most := storeMs-now.Milliseconds(), storeMs-sentAt.Milliseconds()
	if c.leadMs > 0 && now-c.aheadAt > once.MaxHold {
		c.agreed = false
	}
	if wall := clock.UnixMilli() - now.Milliseconds(); !c.known {
		c.known, c.originMs = true, wall
	} else if !c.agreed {
		c.originMs = max(c.originMs, wall)
	}
	if least <= c.originMs+clockToleranceMs {
		c.originMs, c.agreed, c.leadMs = most, true, 0
		return
	}
	if c.leadMs == 0 {
		c.aheadAt = now
	}
	c.leadMs = least - c.originMs
}

// latestMs returns the latest that the time can be.
func (c *trustedClock) latestMs(clock snowflake.Clock) int64 {
	return c.originMs + clock.Elapsed().Milliseconds() + clockToleranceMs
}

// observeClock needs w.mu.
func (w *Watch) observeClock(storeMs int64, sentAt time.Duration) {
	before := w.clock.leadMs
	w.clock.observe(w.Clock, storeMs, sentAt)
	switch lead := w.clock.leadMs; {
	case before == 0 && lead > 0:
		w.log.Warn().Stringer("ahead", time.Duration(lead)*time.Millisecond).
			Msg("the store's clock has stepped forward, or this host's is behind; holds and cool-downs go by the earlier time, but codes expire by the store's")
	case before > 0 && lead == 0:
		w.log.Info().Msg("the store's clock is trusted again")
	}
}

// StoreClock returns the store's time in Unix ms, without any step forward that this holder has seen it
// take. It does not wait, and knows nothing before the first check-in.
func (w *Watch) StoreClock() (nowMs int64, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if nowMs = w.clock.originMs + w.Clock.Elapsed().Milliseconds(); !w.clock.agreed {
		nowMs += w.clock.leadMs
	}
	return nowMs, w.clock.known
}
