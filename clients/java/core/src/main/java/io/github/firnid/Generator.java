package io.github.firnid;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Makes the IDs of one lease. It never waits, and knows nothing of the network.
 *
 * <p>Each ID has a position, which is its tick and its sequence as one number. IDs are unique because:
 * <ul>
 * <li>the next position only rises, and each is handed out once;
 * <li>a position is used only after its tick has been opened;
 * <li>a tick is opened only if it lies wholly between the lease's floor and its ceiling.
 * </ul>
 *
 * <p>Reading the clock is most of the cost of an ID. So under heavy load, one reading starts a burst:
 * a run of positions in the open tick that are handed out with no lock and no clock.
 */
final class Generator {
    /** In place of an ID: the tick's sequence is used up, so try again shortly. */
    static final long TICK_FULL = -1;
    /** In place of an ID: the lease does not cover the present. */
    static final long EXPIRED = -2;

    /** A tick that gives more IDs than this allows bursts, in itself and in the next tick. */
    private static final long BUSY_TICK = 4096;
    private static final long BURST_LENGTH = 1024;
    private static final long NO_BURST = 0;
    private static final long NO_POSITION = -1;
    /** Ends a burst whose callers have left, so that a later caller gets no ID with an old time. */
    private static final Executor SOON = CompletableFuture.delayedExecutor(1, TimeUnit.MILLISECONDS, Runnable::run);

    private final Clock clock;
    private final Layout layout;
    private final long floorMs;
    private final long firstTick;
    private final long workerBits;
    private final int sequenceBits;
    private final int sequenceShift;
    private final int timeShift;

    private final AtomicLong nextPosition = new AtomicLong();
    private volatile long burstEnd = NO_BURST;

    // Guarded by this.
    private long ceilingTick; // the first that may not be used
    private long openTick = -1;
    private long openedAtNanos;
    private long lastBusyTick = Long.MIN_VALUE;
    private boolean burstTimerIsSet;
    private boolean retired;

    /** Starts at {@code earlierMarkMs} if the lease covers it, so that IDs keep rising from an earlier lease. */
    Generator(Lease lease, long earlierMarkMs, Clock clock) {
        this.clock = clock;
        layout = lease.layout();
        floorMs = lease.floorMs();
        workerBits = layout.datacenter().put(lease.datacenter()) | layout.worker().put(lease.worker());
        sequenceBits = layout.sequence().bits();
        sequenceShift = layout.sequence().shift();
        timeShift = layout.time().shift();
        raiseCeiling(lease.ceilingMs());
        long startMs = layout.tickAt(earlierMarkMs) < ceilingTick ? Math.max(floorMs, earlierMarkMs) : floorMs;
        firstTick = Math.max(0, layout.tickAt(startMs + layout.unitMs() - 1));
    }

    /** Returns an ID, {@link #TICK_FULL} or {@link #EXPIRED}. */
    long next() {
        long end = burstEnd;
        if (end == NO_BURST) {
            return nextByClock(NO_POSITION);
        }
        long position = nextPosition.getAndIncrement();
        return position < end ? idAt(position) : nextByClock(position);
    }

    /** Uses the position that the caller drew past a burst's end, if that is in the tick that is due. */
    private synchronized long nextByClock(long drawn) {
        long tick = dueTick();
        if (!covers(tick)) {
            return EXPIRED;
        }
        if (tick > openTick) {
            openTick = tick;
            openedAtNanos = clock.nanos();
            nextPosition.accumulateAndGet(startOf(tick), Math::max);
        }
        long position = drawn < startOf(tick) && !openTickIsFull() ? nextPosition.getAndIncrement() : drawn;
        if (position >> sequenceBits != tick) {
            return TICK_FULL;
        }
        if (position - startOf(tick) >= BUSY_TICK) {
            lastBusyTick = tick;
        }
        if (tick <= lastBusyTick + 1) {
            startBurst(Math.min(position + BURST_LENGTH, startOf(tick + 1)));
        }
        return idAt(position);
    }

    /** The clock's tick. While the clock is behind, time moves on only as ticks fill, and no faster than real time. */
    private long dueTick() {
        long tick = Math.max(layout.tickAt(clock.unixMs()), firstTick);
        if (tick > openTick) {
            return tick;
        }
        boolean movesOn = openTickIsFull() && clock.nanos() - openedAtNanos >= tickNanos();
        return movesOn ? openTick + 1 : openTick;
    }

    private boolean covers(long tick) {
        return !retired && tick < ceilingTick;
    }

    private boolean openTickIsFull() {
        return nextPosition.get() >= startOf(openTick + 1);
    }

    private void startBurst(long end) {
        burstEnd = end;
        if (!burstTimerIsSet) {
            burstTimerIsSet = true;
            SOON.execute(this::endBurst);
        }
    }

    private synchronized void endBurst() {
        burstEnd = NO_BURST;
        burstTimerIsSet = false;
    }

    private long startOf(long tick) {
        return tick << sequenceBits;
    }

    private long idAt(long position) {
        long tick = position >>> sequenceBits;
        return tick << timeShift | workerBits | (position - startOf(tick)) << sequenceShift;
    }

    long tickNanos() {
        return TimeUnit.MILLISECONDS.toNanos(layout.unitMs());
    }

    synchronized boolean canIssue() {
        return covers(dueTick());
    }

    synchronized long ceilingMs() {
        return layout.startMs(ceilingTick);
    }

    /** Ignores a ceiling that is lower than the one it has. */
    synchronized void raiseCeiling(long ceilingMs) {
        ceilingTick = Math.max(ceilingTick, Math.min(layout.tickAt(ceilingMs), layout.time().greatest() + 1));
    }

    /** Stops issuing for good, and returns the mark: the end of the last tick used, or the floor if none was. */
    synchronized long retire() {
        retired = true;
        burstEnd = NO_BURST;
        return openTick < 0 ? floorMs : layout.startMs(openTick + 1);
    }
}
