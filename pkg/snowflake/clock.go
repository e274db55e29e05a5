package snowflake

import "time"

// Clock is a generator's only source of time. Its methods are safe for concurrent use.
type Clock interface {
	// UnixMilli reads the wall clock, which may step either way.
	UnixMilli() int64
	// Elapsed reads a clock that never steps, from any origin. It bounds waits.
	Elapsed() time.Duration
	// Sleep returns once Elapsed has advanced by at least d.
	Sleep(d time.Duration)
}

// SystemClock is the machine's clock.
type SystemClock struct{}

var processStart = time.Now()

// UnixMilli reads the wall clock.
func (SystemClock) UnixMilli() int64 { return time.Now().UnixMilli() }

// Elapsed returns the monotonic time since the program started.
func (SystemClock) Elapsed() time.Duration { return time.Since(processStart) }

// Sleep pauses the calling goroutine.
func (SystemClock) Sleep(d time.Duration) { time.Sleep(d) }
