package io.github.firnid;

import java.util.concurrent.atomic.AtomicLong;

/** Values of a counter that a node has given to this process, and their route. It hands each out once. */
final class Range {
    /** In place of a value, when none is left. */
    static final long USED_UP = -1;

    private final long first;
    private final long count;
    private final long delta;
    private final AtomicLong taken = new AtomicLong();

    Range(long first, long count, long delta) {
        this.first = first;
        this.count = count;
        this.delta = delta;
    }

    static Request<Range> request(String tag) {
        return Request.get("/range/" + Request.escape(tag), Range::read);
    }

    private static Range read(String body) {
        Json json = Json.parse(body);
        long first = Batch.decimal(json.string("first"));
        long count = json.number("count", 1, Long.MAX_VALUE);
        long delta = json.number("delta", 1, Long.MAX_VALUE);
        if (count - 1 > (Long.MAX_VALUE - first) / delta) {
            throw new IllegalArgumentException("its range runs past the greatest long");
        }
        return new Range(first, count, delta);
    }

    long take() {
        long index = taken.getAndIncrement();
        return index < count ? first + index * delta : USED_UP;
    }

    long count() {
        return count;
    }
}
