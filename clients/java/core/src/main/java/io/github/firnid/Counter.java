package io.github.firnid;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The values of one tag. It holds the range in use and the next, each of up to the tag's step, and those that
 * are left when the process ends are skipped. Of a strict tag it holds nothing. It is safe for concurrent use.
 */
public final class Counter {
    private final Cluster cluster;
    private final Request<Range> request;
    private final ReentrantLock refilling = new ReentrantLock(true);
    private volatile Range current = new Range(0, 0, 1);
    private CompletableFuture<Range> ahead; // guarded by refilling; null if no range has been ordered

    Counter(Cluster cluster, String tag) {
        this.cluster = cluster;
        this.request = Range.request(tag);
    }

    /**
     * Returns a value that no other call gets, in any process.
     *
     * @throws FirnException if no value is held and no node gives one
     */
    public long next() {
        long value = current.take();
        return value != Range.USED_UP ? value : awaitValue();
    }

    private long awaitValue() {
        try {
            if (!refilling.tryLock(cluster.timeoutNanos(), TimeUnit.NANOSECONDS)) {
                throw FirnException.unanswered("timed out behind other calls that wait for " + request, null);
            }
            try {
                long value = current.take(); // another caller may have refilled it
                return value != Range.USED_UP ? value : refill();
            } finally {
                refilling.unlock();
            }
        } catch (InterruptedException interruption) {
            throw FirnException.interrupted(interruption);
        }
    }

    private long refill() throws InterruptedException {
        // A fetch that failed before this call began says nothing about the cluster now.
        Range range = ahead == null || ahead.isCompletedExceptionally() ? cluster.call(request) : awaitAhead();
        long value = range.take();
        current = range;
        // A strict tag's ranges have one value, so each is fetched by the call that returns it.
        ahead = range.count() > 1 ? cluster.callInBackground(request) : null;
        return value;
    }

    private Range awaitAhead() throws InterruptedException {
        try {
            return ahead.get(); // within the cluster's timeout
        } catch (ExecutionException failed) {
            throw failed.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(failed);
        }
    }
}
