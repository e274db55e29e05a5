package io.github.firnid;

import java.util.List;

/** The business numbers of a tag that has a format or is keyed. Every call asks a node. */
public final class Numbers {
    private static final int MAX_COUNT = 1000;
    /** More than the longest format with the longest key. */
    private static final int MAX_LINE_BYTES = 512;

    private final Cluster cluster;
    private final String path;

    Numbers(Cluster cluster, String tag) {
        this.cluster = cluster;
        path = "/seq/" + Request.escape(tag);
    }

    /**
     * Returns one number of a tag that is not keyed.
     *
     * @throws FirnException if no node gives one
     */
    public String next() {
        return next(null, null);
    }

    /**
     * Returns a key's next number, such as a tenant's. Every call with that key and ref, such as an order's ID,
     * gets the same number. The ref may be null, and a retry may then leave a gap.
     *
     * @throws FirnException if no node gives one
     */
    public String next(String key, String ref) {
        return take(1, key, ref).get(0);
    }

    /**
     * Returns 1 to 1,000 numbers, in the order in which they were drawn. The key and the ref may be null.
     *
     * @throws FirnException if no node gives them
     */
    public List<String> take(int count, String key, String ref) {
        if (count < 1 || count > MAX_COUNT) {
            throw new IllegalArgumentException("count " + count + ": want 1 to " + MAX_COUNT);
        }
        String target = path + "?count=" + count + parameter("key", key) + parameter("ref", ref);
        int maxBytes = Math.max(count * MAX_LINE_BYTES, Request.SMALL_ANSWER_BYTES); // an error must fit too
        return cluster.call(new Request<>("GET", target, null, maxBytes, body -> Batch.lines(body, count)));
    }

    private static String parameter(String name, String value) {
        return value == null ? "" : "&" + name + "=" + Request.escape(value);
    }
}
