package io.github.firnid.benchmarks;

import io.github.firnid.Counter;
import io.github.firnid.Firn;
import io.github.firnid.FirnProcess;
import io.github.firnid.LeasedIds;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import me.ahoo.cosid.segment.DefaultSegmentId;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;
import me.ahoo.cosid.snowflake.MillisecondSnowflakeId;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Threads;
import org.openjdk.jmh.annotations.Warmup;

/** The client on a real node, beside CosId, whose segments come from memory. Scores are millions a second. */
@Fork(2)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 4, time = 1)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
public abstract class Comparison {
    private static final long EPOCH_MS = 1_577_808_000_000L;
    private static final long STEP = 10_000_000;
    private static final int IDS_PER_CHECK = 1000;

    /** Runs each benchmark on one thread. */
    @Threads(1)
    public static class OneThread extends Comparison {
    }

    /** Runs each benchmark on two threads that share a generator. */
    @Threads(2)
    public static class TwoThreads extends Comparison {
    }

    /** Both generators of IDs, in one layout. */
    @State(Scope.Benchmark)
    public static class Ids {
        @Param({"12", "21"})
        public int sequenceBits;
        private Rig rig;
        private LeasedIds firn;
        private MillisecondSnowflakeId cosId;

        /** Starts a node, and takes a lease. */
        @Setup
        public void start() throws IOException, InterruptedException {
            rig = Rig.start("time:38,worker:4,seq:" + sequenceBits);
            firn = rig.client.ids();
            cosId = new MillisecondSnowflakeId(EPOCH_MS, 38, 4, sequenceBits, 1);
        }

        /** Ends the node. */
        @TearDown
        public void stop() throws IOException {
            rig.stop();
        }
    }

    /** The counters, all with one step. */
    @State(Scope.Benchmark)
    public static class Counters {
        private Rig rig;
        private Counter firn;
        private DefaultSegmentId cosId;
        private SegmentChainId cosIdChain;

        /** Starts a node, and makes the tag. */
        @Setup
        public void start() throws IOException, InterruptedException {
            rig = Rig.start("default");
            FirnProcess.run(rig.folder, "tag", "create", "orders", "--step", Long.toString(STEP));
            firn = rig.client.counter("orders");
            cosId = new DefaultSegmentId(new InMemory(new AtomicLong()));
            cosIdChain = new SegmentChainId(new InMemory(new AtomicLong()));
        }

        /** Ends the node. */
        @TearDown
        public void stop() throws IOException {
            cosIdChain.close();
            rig.stop();
        }
    }

    /** How many IDs were compared with the clock, and how many of those were over 2 ms from it. */
    @State(Scope.Thread)
    @AuxCounters(AuxCounters.Type.EVENTS)
    public static class Drift {
        public long checked;
        public long over2Ms;

        /** Starts the counts again. */
        @Setup(Level.Iteration)
        public void reset() {
            checked = 0;
            over2Ms = 0;
        }
    }

    /** An ID from the lease. */
    @Benchmark
    public long idFirn(Ids ids) {
        return ids.firn.next();
    }

    /** An ID from CosId. */
    @Benchmark
    public long idCosId(Ids ids) {
        return ids.cosId.generate();
    }

    /** Compares an ID's time with the clock now and then, under full load. */
    @Benchmark
    @OperationsPerInvocation(IDS_PER_CHECK)
    public void idFirnDrift(Ids ids, Drift drift) {
        for (int i = 1; i < IDS_PER_CHECK; i++) {
            ids.firn.next();
        }
        long before = System.currentTimeMillis();
        long timeMs = EPOCH_MS + (ids.firn.next() >> 4 + ids.sequenceBits);
        drift.checked++;
        if (timeMs < before - 2 || timeMs > System.currentTimeMillis() + 2) {
            drift.over2Ms++;
        }
    }

    /** A value from a held range. */
    @Benchmark
    public long counterFirn(Counters counters) {
        return counters.firn.next();
    }

    /** A value from CosId's plain segment generator. */
    @Benchmark
    public long counterCosId(Counters counters) {
        return counters.cosId.generate();
    }

    /** A value from CosId's generator that fetches ahead. */
    @Benchmark
    public long counterCosIdChain(Counters counters) {
        return counters.cosIdChain.generate();
    }

    private record Rig(Path folder, FirnProcess node, Firn client) {
        static Rig start(String layout) throws IOException, InterruptedException {
            Path folder = Files.createTempDirectory("firn-benchmark");
            FirnProcess node = new FirnProcess(folder, "--layout", layout);
            return new Rig(folder, node, Firn.builder(node.address()).build());
        }

        void stop() throws IOException {
            client.close();
            node.kill();
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
            }
        }
    }

    private record InMemory(AtomicLong greatest) implements IdSegmentDistributor {
        @Override
        public String getNamespace() {
            return "benchmark";
        }

        @Override
        public String getName() {
            return "orders";
        }

        @Override
        public long getStep() {
            return STEP;
        }

        @Override
        public long nextMaxId(long step) {
            return greatest.addAndGet(step);
        }
    }
}
