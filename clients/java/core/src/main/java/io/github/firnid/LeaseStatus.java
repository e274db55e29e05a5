package io.github.firnid;

import java.time.Instant;
import java.util.Optional;

/** The state of a lease at one moment, for health checks. */
public final class LeaseStatus {
    private final boolean canIssue;
    private final long worker;
    private final Instant ceiling;
    private final Optional<String> problem;

    LeaseStatus(boolean canIssue, long worker, Instant ceiling, Optional<String> problem) {
        this.canIssue = canIssue;
        this.worker = worker;
        this.ceiling = ceiling;
        this.problem = problem;
    }

    /** Whether the lease covers the present. It still does in an outage, until the ceiling. */
    public boolean canIssue() {
        return canIssue;
    }

    /** The worker ID of the latest lease. */
    public long worker() {
        return worker;
    }

    /** The time up to which IDs can be issued with no further renewal. */
    public Instant ceiling() {
        return ceiling;
    }

    /** Why IDs cannot be issued, or else why the last renewal failed. It is empty if all is well. */
    public Optional<String> problem() {
        return problem;
    }
}
