package io.github.firnid;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Issues IDs in this process, on a worker ID that it leases from firn. It is safe for concurrent use. */
public final class LeasedIds {
    private static final long MAX_WAIT_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final int TRIES_PER_TICK = 10;

    private final LeaseKeeper keeper;

    LeasedIds(LeaseKeeper keeper) {
        this.keeper = keeper;
    }

    /**
     * Returns an ID that no other call gets, in any process. It makes no request while the lease runs.
     *
     * @throws FirnException with the code {@code lease_expired}, if the lease has ended and cannot be renewed
     * @throws IllegalStateException if the client is closed
     */
    public long next() {
        long id = keeper.generator().next();
        return id >= 0 ? id : awaitId(id);
    }

    private long awaitId(long firstOutcome) {
        long began = System.nanoTime();
        long outcome = firstOutcome;
        while (outcome < 0) {
            if (outcome == Generator.EXPIRED) {
                keeper.awaitRenewal();
            } else {
                LockSupport.parkNanos(keeper.generator().tickNanos() / TRIES_PER_TICK);
            }
            outcome = keeper.generator().next();
            if (outcome == Generator.TICK_FULL && System.nanoTime() - began > MAX_WAIT_NANOS) {
                throw FirnException.of("overloaded", "more IDs are wanted than the layout gives one worker", null);
            }
        }
        return outcome;
    }

    /** Returns the state of the lease. It makes no request. */
    public LeaseStatus status() {
        return keeper.status();
    }

    void close() {
        keeper.close();
    }
}
