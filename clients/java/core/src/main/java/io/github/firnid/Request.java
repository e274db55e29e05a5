package io.github.firnid;

import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.function.Function;

/**
 * One use of a route, which must be safe to repeat on any node. To add a call to the client, make one of
 * these and pass it to {@link Cluster#call}.
 *
 * @param json the request's body, or null for none
 * @param reader turns the body of a successful answer into the result, or throws IllegalArgumentException
 */
record Request<T>(String method, String path, String json, int maxAnswerBytes, Function<String, T> reader) {
    static final int SMALL_ANSWER_BYTES = 64 * 1024;

    static <T> Request<T> get(String path, Function<String, T> reader) {
        return new Request<>("GET", path, null, SMALL_ANSWER_BYTES, reader);
    }

    static <T> Request<T> json(String method, String path, String json, Function<String, T> reader) {
        return new Request<>(method, path, json, SMALL_ANSWER_BYTES, reader);
    }

    /** Makes any text fit into one part of a path or a query. */
    static String escape(String text) {
        if (!StandardCharsets.UTF_8.newEncoder().canEncode(text)) { // it would become "?", and so equal other text
            throw new IllegalArgumentException("text for firn must not have half of a surrogate pair");
        }
        return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
    }

    /** Leaves out the body, which may hold a lease's token. */
    @Override
    public String toString() {
        return method + " " + path;
    }
}
