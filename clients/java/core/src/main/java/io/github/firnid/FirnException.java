package io.github.firnid;

import java.time.Duration;

/** A call that firn refused or could not serve. Its message holds no token. */
public final class FirnException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String code;
    private final int status;
    private final Duration retryAfter;

    FirnException(String code, int status, Duration retryAfter, String message, Throwable cause) {
        super(message, cause);
        this.code = code;
        this.status = status;
        this.retryAfter = retryAfter;
    }

    /** A failure that the client found for itself, under one of firn's codes. */
    static FirnException of(String code, String message, Throwable cause) {
        return new FirnException(code, 0, Duration.ZERO, code + ": " + message, cause);
    }

    /** A failure to get an answer that can be used. */
    static FirnException unanswered(String message, Throwable cause) {
        return new FirnException("", 0, Duration.ZERO, message, cause);
    }

    /** Also sets the thread's interrupt flag again, for the code that catches the result. */
    static FirnException interrupted(InterruptedException cause) {
        Thread.currentThread().interrupt();
        return unanswered("interrupted while waiting for firn", cause);
    }

    /** Firn's stable error code, such as {@code unknown_tag}. It is empty if no firn node answered. */
    public String code() {
        return code;
    }

    /** The answer's HTTP status, or 0 if this is not an error answer. */
    public int status() {
        return status;
    }

    /** How long the answer asked the caller to wait, or zero. */
    public Duration retryAfter() {
        return retryAfter;
    }

    /** Whether another attempt may succeed. It cannot if the request itself is at fault. */
    boolean isRetryable() {
        return status == 408 || status / 100 != 4 && status != 501;
    }
}
