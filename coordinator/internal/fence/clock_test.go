package fence

import (
	"testing"
	"time"
)

// clocks are a host's and its store's, each off the true time by so much.
type clocks struct {
	trustedClock
	elapsed, host, store time.Duration
}

const startMs = 1_798_000_000_000

func (c *clocks) UnixMilli() int64       { return startMs + (c.elapsed + c.host).Milliseconds() }
func (c *clocks) Elapsed() time.Duration { return c.elapsed }
func (c *clocks) Sleep(d time.Duration)  { c.elapsed += d }

// after checks in, and returns how far the trusted time is then ahead of the true one.
func (c *clocks) after(d time.Duration) time.Duration {
	c.elapsed += d
	c.observe(c, startMs+(c.elapsed+c.store).Milliseconds(), c.elapsed)
	return time.Duration(c.latestMs(c)-clockToleranceMs-startMs)*time.Millisecond - c.elapsed
}

func TestTheStoresClockIsNotFollowedForward(t *testing.T) {
	c := new(clocks)
	want := func(what string, got, want time.Duration) {
		t.Helper()
		if got != want {
			t.Errorf("%s: the trusted time is off by %s, want %s", what, got, want)
		}
	}
	c.after(time.Second)
	c.host = -time.Hour
	want("the host rolls back", c.after(time.Second), 0)
	c.host, c.store = 0, time.Minute
	want("the store steps", c.after(time.Second), 0)
	want("it stays wrong", c.after(2*time.Hour), 0)
	c.store = 0
	want("it comes back", c.after(time.Second), 0)
	c.host, c.store = time.Minute, time.Minute
	want("both are corrected", c.after(time.Second), 0)
	want("a hold may still run", c.after(59*time.Minute), 0)
	want("none can", c.after(2*time.Minute), time.Minute)

	c = &clocks{store: time.Hour}
	want("a node starts after the step", c.after(time.Second), 0)
	c = &clocks{host: -time.Hour}
	want("a node starts with a slow clock", c.after(time.Second), -time.Hour)
	c.host = 0
	want("which is corrected", c.after(time.Second), 0)
}
