package io.github.firnid;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.function.Executable;

/** What many tests need. */
final class Support {
    /** Far longer than anything should take, also on a busy machine. */
    static final Duration PATIENCE = Duration.ofSeconds(60);
    static final long EPOCH_MS = 1_577_808_000_000L;
    static final long NOW_MS = 1_798_000_000_000L;
    static final String DEFAULT_FIELDS = "time:41,worker:10,seq:12";

    private Support() {
    }

    static String leaseJson(String fields, long worker, long floorMs, long ceilingMs, long renewAfterMs) {
        return """
            {"worker":%d,"token":"secret-%d","floorMs":%d,"ceilingMs":%d,"renewAfterMs":%d,"datacenter":0,
             "layout":{"fields":"%s","epochMs":%d,"unitMs":1}}
            """.formatted(worker, worker, floorMs, ceilingMs, renewAfterMs, fields, EPOCH_MS);
    }

    /** In the default layout. */
    static long workerOf(long id) {
        return id >> 12 & 1023;
    }

    /** In the default layout. */
    static long timeOf(long id) {
        return (id >> 22) + EPOCH_MS;
    }

    static void await(String what, BooleanSupplier condition) {
        long began = System.nanoTime();
        while (!condition.getAsBoolean()) {
            assertTrue(System.nanoTime() - began < PATIENCE.toNanos(), "gave up waiting for " + what);
            LockSupport.parkNanos(2_000_000);
        }
    }

    static FirnException assertFails(String code, Executable call, String... messageParts) {
        FirnException failure = assertThrows(FirnException.class, call);
        assertEquals(code, failure.code(), failure.getMessage());
        for (String part : messageParts) {
            assertTrue(failure.getMessage().contains(part), "want " + part + " in: " + failure.getMessage());
        }
        return failure;
    }

    /** Takes values on four threads, demands that each thread's rise and that none repeats, and sorts them. */
    static long[] takeConcurrently(int each, LongSupplier source) {
        List<CompletableFuture<long[]>> threads = Stream.generate(() -> CompletableFuture.supplyAsync(
                () -> assertRising(LongStream.generate(source).limit(each).toArray()), task -> new Thread(task).start())
            .orTimeout(PATIENCE.toSeconds(), TimeUnit.SECONDS)).limit(4).toList();
        return assertRising(threads.stream().flatMapToLong(thread -> Arrays.stream(thread.join())).sorted().toArray());
    }

    static long[] assertRising(long... values) {
        for (int i = 1; i < values.length; i++) {
            if (values[i] <= values[i - 1]) {
                throw new AssertionError(values[i] + " follows " + values[i - 1]);
            }
        }
        return values;
    }
}
