package io.github.firnid.spring;

import io.github.firnid.FirnException;
import org.springframework.boot.diagnostics.AbstractFailureAnalyzer;
import org.springframework.boot.diagnostics.FailureAnalysis;

/** Turns a start that failed for want of firn into one short report, in place of a chain of stack traces. */
final class StartFailureAnalyzer extends AbstractFailureAnalyzer<FirnException> {
    @Override
    protected FailureAnalysis analyze(Throwable root, FirnException cause) {
        String action = switch (cause.code()) {
            case "" -> "Check firn.urls, that a node is running there, and for https firn.ssl-bundle.";
            case "unauthorized", "forbidden" -> "Set firn.token to a secret from: firn token new NAME --scope leases";
            case "no_worker" -> "See who holds the worker IDs with: firn workers";
            default -> "See the state of the nodes with: firn status";
        };
        return new FailureAnalysis("A request to firn failed: " + cause.getMessage(), action, cause);
    }
}
