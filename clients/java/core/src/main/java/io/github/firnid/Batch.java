package io.github.firnid;

import java.util.List;

/** The route for IDs that a node issues. */
final class Batch {
    private static final int MAX_COUNT = 100_000;
    private static final int MAX_LINE_BYTES = 20;

    private Batch() {
    }

    static Request<long[]> request(int count) {
        if (count < 1 || count > MAX_COUNT) {
            throw new IllegalArgumentException("count " + count + ": want 1 to " + MAX_COUNT);
        }
        int maxBytes = Math.max(count * MAX_LINE_BYTES, Request.SMALL_ANSWER_BYTES); // an error must fit too
        return new Request<>("GET", "/ids?count=" + count, null, maxBytes, body -> read(body, count));
    }

    /** Accepts only the whole batch: so many rising numbers, each ending in a newline. */
    private static long[] read(String body, int count) {
        List<String> lines = lines(body, count);
        long[] ids = new long[count];
        for (int i = 0; i < count; i++) {
            ids[i] = decimal(lines.get(i));
            if (i > 0 && ids[i] <= ids[i - 1]) {
                throw new IllegalArgumentException("its IDs do not rise");
            }
        }
        return ids;
    }

    /** Demands so many lines, none empty, each ending in a newline. */
    static List<String> lines(String body, int count) {
        List<String> lines = List.of(body.split("\n", count + 1));
        if (lines.indexOf("") != count) {
            throw new IllegalArgumentException("it does not have " + count + " whole lines");
        }
        return lines.subList(0, count);
    }

    /** Reads a value as firn writes it. Long.parseLong alone would also take a sign, and other scripts' digits. */
    static long decimal(String text) {
        if (text.length() >= MAX_LINE_BYTES || !text.chars().allMatch(c -> c >= '0' && c <= '9')) {
            throw new IllegalArgumentException("it has something other than a number");
        }
        return Long.parseLong(text);
    }
}
