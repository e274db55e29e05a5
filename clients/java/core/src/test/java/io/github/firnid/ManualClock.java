package io.github.firnid;

/** Clocks that move only when a test sets them. */
final class ManualClock implements Clock {
    volatile long unixMs;
    volatile long nanos;

    ManualClock(long unixMs) {
        this.unixMs = unixMs;
    }

    @Override
    public long unixMs() {
        return unixMs;
    }

    @Override
    public long nanos() {
        return nanos;
    }
}
