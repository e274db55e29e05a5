package io.github.firnid;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Carries out requests on whichever node will serve them. It stays with a node until that one fails. */
final class Cluster {
    static final String CLOSED = "the firn client is closed";

    private static final int EXTRA_ATTEMPTS = 3;
    /** One attempt gets only this part of the timeout, so that a frozen node leaves time for others. */
    private static final int ATTEMPTS_PER_TIMEOUT = 4;

    private final List<Node> nodes;
    private final long timeoutNanos;
    private final ExecutorService background = Executors.newCachedThreadPool(Cluster::daemon);
    private volatile int preferred;

    /** What one call has learned of one node. */
    private static final class Candidate {
        private final int index;
        private long dueNanos; // since the call began
        private int failures;
        private FirnException failure;

        Candidate(int index) {
            this.index = index;
        }
    }

    Cluster(List<Node> nodes, Duration timeout) {
        this.nodes = nodes;
        timeoutNanos = timeout.toNanos();
    }

    /** The longest that a call takes. */
    long timeoutNanos() {
        return timeoutNanos;
    }

    <T> T call(Request<T> request) {
        if (isClosed()) {
            throw new IllegalStateException(CLOSED);
        }
        try {
            return tryNodes(request);
        } catch (InterruptedException interruption) {
            throw FirnException.interrupted(interruption);
        }
    }

    /** Each call in flight has a thread, so the caller must bound their number. */
    <T> CompletableFuture<T> callInBackground(Request<T> request) {
        try {
            return CompletableFuture.supplyAsync(() -> call(request), background);
        } catch (RejectedExecutionException closed) {
            throw new IllegalStateException(CLOSED, closed);
        }
    }

    /** Refuses later calls, and ends those in the background. */
    void close() {
        background.shutdownNow();
    }

    boolean isClosed() {
        return background.isShutdown();
    }

    private static Thread daemon(Runnable task) {
        Thread thread = new Thread(task, "firn-fetch");
        thread.setDaemon(true);
        return thread;
    }

    private <T> T tryNodes(Request<T> request) throws InterruptedException {
        long began = System.nanoTime();
        List<Candidate> candidates = candidates();
        for (int attempt = 0; attempt < nodes.size() + EXTRA_ATTEMPTS; attempt++) {
            Candidate next = Collections.min(candidates, Comparator.comparingLong(candidate -> candidate.dueNanos));
            long elapsed = attempt == 0 ? 0 : System.nanoTime() - began;
            long timeLeft = timeoutNanos - Math.max(elapsed, next.dueNanos);
            if (timeLeft <= 0) {
                break;
            }
            TimeUnit.NANOSECONDS.sleep(next.dueNanos - elapsed);
            try {
                T result = nodes.get(next.index).ask(request, Math.min(timeLeft, timeoutNanos / ATTEMPTS_PER_TIMEOUT));
                preferred = next.index;
                return result;
            } catch (FirnException failure) {
                boolean isHealthy = !failure.isRetryable() && !failure.code().isEmpty(); // it refused a bad request
                preferred = isHealthy ? next.index : (next.index + 1) % nodes.size();
                if (!failure.isRetryable()) {
                    throw failure;
                }
                next.failure = failure;
                next.dueNanos = System.nanoTime() - began + Backoff.nanosAfter(failure, ++next.failures);
            }
        }
        throw unavailable(candidates);
    }

    private List<Candidate> candidates() {
        List<Candidate> candidates = new ArrayList<>();
        int first = preferred;
        for (int i = 0; i < nodes.size(); i++) {
            candidates.add(new Candidate((first + i) % nodes.size()));
        }
        return candidates;
    }

    /** Lists each node's last failure, under the code of the first that has one. */
    private static FirnException unavailable(List<Candidate> candidates) {
        List<FirnException> failures = candidates.stream().map(c -> c.failure).filter(Objects::nonNull).toList();
        FirnException main = failures.stream().filter(f -> !f.code().isEmpty()).findFirst().orElse(failures.get(0));
        String reasons = failures.stream().map(FirnException::getMessage).collect(Collectors.joining("; "));
        return new FirnException(
            main.code(), main.status(), main.retryAfter(), "no firn node could serve: " + reasons, main.getCause());
    }
}
