package io.github.firnid;

import java.lang.System.Logger.Level;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/** Takes a lease, renews it on a thread of its own, replaces it if it is lost, and releases it at the end. */
final class LeaseKeeper {
    private static final System.Logger LOG = System.getLogger(LeaseKeeper.class.getPackageName());
    private static final long RENEWAL_WAIT_NANOS = TimeUnit.SECONDS.toNanos(5);
    /** One failure may only mean that this process was paused during the request. */
    private static final int FAILURES_OF_AN_OUTAGE = 2;

    private final Cluster cluster;
    private final String name;
    private final Clock clock;
    private final Thread renewer = new Thread(this::keepRenewing, "firn-lease");
    private final ReentrantLock lock = new ReentrantLock(); // never held during a request
    private final Condition changed = lock.newCondition();
    private volatile Generator generator;

    // Guarded by lock.
    private Lease lease;
    private boolean lost;
    private boolean closed;
    private long renewAtNanos;
    private boolean renewNow;
    private FirnException failure; // of the last attempt, or null
    private long failuresInARow;
    private Long waitEndsAtNanos; // null unless a caller has found the lease expired

    LeaseKeeper(Cluster cluster, String name, Clock clock) {
        this.cluster = cluster;
        this.name = name;
        this.clock = clock;
        granted(cluster.call(Lease.take(name)), true);
        renewer.setDaemon(true);
        renewer.start();
    }

    Generator generator() {
        return generator;
    }

    private void keepRenewing() {
        try {
            while (true) {
                attempt(awaitTurn());
            }
        } catch (InterruptedException | IllegalStateException closing) {
            LOG.log(Level.DEBUG, "firn: renewals have ended", closing);
        }
    }

    /** Waits until an attempt is due, and returns the lease to renew, or null if a new one is needed. */
    private Lease awaitTurn() throws InterruptedException {
        lock.lockInterruptibly();
        try {
            while (!renewNow && renewAtNanos - System.nanoTime() > 0) {
                changed.awaitNanos(renewAtNanos - System.nanoTime());
            }
            renewNow = false;
            return lost ? null : lease;
        } finally {
            lock.unlock();
        }
    }

    private void attempt(Lease held) {
        try {
            granted(cluster.call(held == null ? Lease.take(name) : held.renew()), held == null);
        } catch (FirnException refused) {
            failed(refused, held != null && refused.code().equals("stale_token"));
        }
    }

    private void granted(Lease granted, boolean isNew) {
        lock.lock();
        try {
            requireOpen(); // a lease that comes too late is never used, and lapses
            if (isNew) {
                generator = new Generator(granted, generator == null ? 0 : generator.retire(), clock);
            } else {
                generator.raiseCeiling(granted.ceilingMs());
            }
            if (isNew || failure != null) {
                LOG.log(Level.INFO, "firn: holding " + granted);
            }
            lease = granted;
            lost = false;
            failure = null;
            failuresInARow = 0;
            renewAtNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(granted.renewAfterMs());
            if (generator.canIssue()) {
                waitEndsAtNanos = null;
            }
            changed.signalAll();
        } finally {
            lock.unlock();
        }
    }

    private void failed(FirnException refused, boolean isLost) {
        lock.lock();
        try {
            requireOpen();
            if (isLost) {
                generator.retire();
                lost = true;
                failuresInARow = 0; // a node has answered, so a new lease is worth waiting for
            }
            if (failuresInARow == 0) {
                LOG.log(Level.WARNING, "firn: cannot renew " + lease + ": " + refused.getMessage());
            }
            failure = refused;
            renewAtNanos = System.nanoTime() + Backoff.nanosAfter(refused, ++failuresInARow);
            changed.signalAll();
        } finally {
            lock.unlock();
        }
    }

    /**
     * Returns once IDs can be issued again, or throws why not. All callers share one short wait, so that a long
     * outage fails them at once and does not tie up the application's threads.
     */
    void awaitRenewal() {
        lock.lock();
        try {
            while (!generator.canIssue()) {
                requireOpen();
                if (waitEndsAtNanos == null) {
                    waitEndsAtNanos = System.nanoTime() + RENEWAL_WAIT_NANOS;
                    renewNow = true;
                    changed.signalAll();
                }
                long timeLeft = waitEndsAtNanos - System.nanoTime();
                if (timeLeft <= 0 || failuresInARow >= FAILURES_OF_AN_OUTAGE) {
                    throw FirnException.of("lease_expired", whyExpired(), failure);
                }
                changed.awaitNanos(timeLeft);
            }
        } catch (InterruptedException interruption) {
            throw FirnException.interrupted(interruption);
        } finally {
            lock.unlock();
        }
    }

    private String whyExpired() {
        if (lost) {
            return lease + " was lost, and there is no new one: " + failure.getMessage();
        }
        String ended = lease + " ends at " + Instant.ofEpochMilli(generator.ceilingMs())
            + ", and this host's clock says " + Instant.ofEpochMilli(clock.unixMs());
        return failure == null
            ? ended + "; either the clock is ahead of firn's, or no node has answered yet"
            : ended + "; the last renewal failed: " + failure.getMessage();
    }

    LeaseStatus status() {
        lock.lock();
        try {
            boolean canIssue = generator.canIssue();
            Optional<String> problem = canIssue
                ? Optional.ofNullable(failure).map(FirnException::getMessage)
                : Optional.of(closed ? Cluster.CLOSED : whyExpired());
            return new LeaseStatus(canIssue, lease.worker(), Instant.ofEpochMilli(generator.ceilingMs()), problem);
        } finally {
            lock.unlock();
        }
    }

    /** Stops issuing before it sends the release, since the worker may be another's from then on. */
    void close() {
        Request<String> release;
        lock.lock();
        try {
            closed = true;
            long markMs = generator.retire();
            release = lost ? null : lease.release(markMs);
            changed.signalAll();
        } finally {
            lock.unlock();
        }
        renewer.interrupt();
        try {
            if (release != null) {
                cluster.call(release);
            }
        } catch (FirnException refused) {
            LOG.log(Level.WARNING, "firn: the lease is left to lapse, as its release failed: " + refused.getMessage());
        }
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException(Cluster.CLOSED);
        }
    }
}
