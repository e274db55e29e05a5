package io.github.firnid;

import static io.github.firnid.Support.DEFAULT_FIELDS;
import static io.github.firnid.Support.EPOCH_MS;
import static io.github.firnid.Support.NOW_MS;
import static io.github.firnid.Support.leaseJson;
import static io.github.firnid.Support.takeConcurrently;
import static io.github.firnid.Support.timeOf;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GeneratorTest {
    private static final String WIDE_FIELDS = "time:38,worker:4,seq:21";

    private final ManualClock clock = new ManualClock(NOW_MS);

    private static Lease lease(String fields, long lengthMs) {
        return Lease.read(leaseJson(fields, 7, NOW_MS, NOW_MS + lengthMs, 1000));
    }

    private static void fillTick(Generator generator, long timeMs) {
        for (int i = 0; i < 4096; i++) {
            assertEquals(timeMs, timeOf(generator.next()));
        }
        assertEquals(Generator.TICK_FULL, generator.next());
    }

    private Generator inABurst() {
        Generator generator = new Generator(lease(WIDE_FIELDS, 1000), 0, clock);
        for (int i = 0; i < 5000; i++) {
            generator.next();
        }
        return generator;
    }

    @Test
    void behindTheMarkItMovesOnNoFasterThanRealTimeAndNotPastTheCeiling() {
        Generator generator = new Generator(lease(DEFAULT_FIELDS, 2), 0, clock);
        clock.unixMs -= 60_000;
        fillTick(generator, NOW_MS);
        clock.nanos += 999_999;
        assertEquals(Generator.TICK_FULL, generator.next());
        clock.nanos += 1_000_000_000; // time that passed unused is not saved up
        fillTick(generator, NOW_MS + 1);
        clock.nanos += 1_000_000;
        assertEquals(Generator.EXPIRED, generator.next());
        assertEquals(NOW_MS + 2, generator.retire());
    }

    @Test
    void itStartsAtAnEarlierMarkOnlyIfTheLeaseCoversIt() {
        Lease lease = lease(DEFAULT_FIELDS, 1000);
        assertEquals(NOW_MS + 999, timeOf(new Generator(lease, NOW_MS + 999, clock).next()));
        assertEquals(NOW_MS, timeOf(new Generator(lease, NOW_MS + 1000, clock).next()));
    }

    @Test
    void itStopsAtTheEndOfTheTimeField() {
        clock.unixMs = EPOCH_MS + (1L << 38) - 1;
        Generator generator = new Generator(lease(WIDE_FIELDS, 1L << 40), 0, clock);
        assertTrue(generator.next() > 0);
        clock.unixMs++;
        assertEquals(Generator.EXPIRED, generator.next());
    }

    @Test
    void retiringEndsABurstAndNoRenewalUndoesIt() {
        Generator generator = inABurst();
        assertEquals(NOW_MS + 1, generator.retire());
        generator.raiseCeiling(NOW_MS + 5000);
        assertEquals(Generator.EXPIRED, generator.next());
    }

    @Test
    void aBurstThatIsLeftUnfinishedGivesNoOldIdLater() {
        Generator generator = inABurst();
        clock.unixMs += 500;
        // Java runs delayed tasks in order on one thread, so the burst's timer has run once this one has.
        CompletableFuture.runAsync(() -> { }, CompletableFuture.delayedExecutor(2, MILLISECONDS, Runnable::run)).join();
        assertEquals(clock.unixMs, (generator.next() >> 25) + EPOCH_MS);
    }

    @ParameterizedTest
    @ValueSource(strings = {DEFAULT_FIELDS, WIDE_FIELDS, "time:39,seq:13,worker:10", "time:41,worker:10,seq:1"})
    void threadsGetUniqueIdsInsideTheLeaseWhileTheClockJumps(String fields) {
        Lease lease = lease(fields, 1L << 30);
        AtomicLong nanos = new AtomicLong();
        Clock jumpy = new Clock() {
            @Override
            public long unixMs() {
                return NOW_MS + nanos.addAndGet(100) / 1_000_000 + ThreadLocalRandom.current().nextInt(-50, 2);
            }

            @Override
            public long nanos() {
                return nanos.addAndGet(100_000);
            }
        };
        Generator generator = new Generator(lease, 0, jumpy);
        long[] ids = takeConcurrently(100_000, () -> {
            long id = generator.next();
            while (id == Generator.TICK_FULL) {
                id = generator.next();
            }
            return id;
        });
        Layout layout = lease.layout();
        assertTrue(layout.startMs(ids[0] >> layout.time().shift()) >= NOW_MS);
        assertTrue(layout.startMs(ids[ids.length - 1] >> layout.time().shift()) < generator.retire());
        for (long id : ids) {
            assertEquals(7, id >> layout.worker().shift() & layout.worker().greatest());
        }
    }
}
