package coordinator

import "github.com/firn-id/firn/pkg/snowflake"

// storeClock is the store's time at its last write plus the monotonic time since. It guards
// against a bad local clock, never against duplicates.
type storeClock struct {
	known bool
	// Both origins are the store's Unix ms when Clock.Elapsed was 0.
	reportedOriginMs int64 // from the last write
	trustedOriginMs  int64 // the same, unless that reading was set aside
}

// observe takes the store's time of a write that was just acknowledged.
func (s *storeClock) observe(clock snowflake.Clock, storeMs, maxAheadMs int64) {
	s.reportedOriginMs = storeMs - clock.Elapsed().Milliseconds()
	// If the local clock still agrees with the earlier readings, it is the store's that fell back,
	// as at a failover to a leader with a bad clock. That must not stop every node at once.
	nowMs := clock.UnixMilli()
	storeFellBack := s.known && !s.ahead(clock, nowMs, maxAheadMs) && nowMs-storeMs > maxAheadMs
	if !storeFellBack {
		s.trustedOriginMs = s.reportedOriginMs
	}
	s.known = true
}

func (s *storeClock) nowMs(clock snowflake.Clock) int64 {
	return s.trustedOriginMs + clock.Elapsed().Milliseconds()
}

// ahead reports whether a reading of the local clock is too far ahead of the store's.
func (s *storeClock) ahead(clock snowflake.Clock, nowMs, maxAheadMs int64) bool {
	return s.known && nowMs-s.nowMs(clock) > maxAheadMs
}

func (s *storeClock) skewMs(clock snowflake.Clock) int64 {
	if !s.known {
		return 0
	}
	return clock.UnixMilli() - s.reportedMs(clock)
}

func (s *storeClock) reportedMs(clock snowflake.Clock) int64 {
	return s.reportedOriginMs + clock.Elapsed().Milliseconds()
}
