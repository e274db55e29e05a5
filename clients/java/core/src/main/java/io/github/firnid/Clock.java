package io.github.firnid;

/** The two clocks that IDs depend on. Tests bring their own. */
interface Clock {
    Clock SYSTEM = System::currentTimeMillis;

    /** The wall clock, which may step either way. */
    long unixMs();

    /** The monotonic clock. */
    default long nanos() {
        return System.nanoTime();
    }
}
