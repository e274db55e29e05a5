package io.github.firnid;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** How long to pause before trying again. */
final class Backoff {
    private static final long FIRST_MS = 50;
    private static final long LONGEST_MS = 1000;
    /** A longer Retry-After is cut to this, since the node may recover early. */
    private static final long LONGEST_ASKED_MS = 30_000;

    private Backoff() {
    }

    /** Doubles with each failure in a row. A random part comes on top, so that clients do not return together. */
    static long nanosAfter(FirnException failure, long failuresInARow) {
        long ownMs = Math.min(FIRST_MS << Math.min(failuresInARow - 1, 10), LONGEST_MS);
        long askedMs = Math.min(failure.retryAfter().toMillis(), LONGEST_ASKED_MS);
        return TimeUnit.MILLISECONDS.toNanos(Math.max(ownMs, askedMs) + ThreadLocalRandom.current().nextLong(ownMs));
    }
}
