package io.github.firnid;

import java.util.HashMap;
import java.util.Map;

/** Which bits of an ID hold what, and how its time is counted: in ticks of {@code unitMs} since {@code epochMs}. */
record Layout(long epochMs, long unitMs, Field time, Field datacenter, Field worker, Field sequence) {
    /** The year 10000 ends every layout, so no sum of times overflows. */
    static final long MAX_MS = 253_402_300_800_000L;

    private static final String FIELD = "(datacenter|worker|seq):[1-9]\\d?";

    /** Some bits of an ID, above the lowest {@code shift}. */
    record Field(int bits, int shift) {
        long greatest() {
            return (1L << bits) - 1;
        }

        long put(long value) {
            return value << shift;
        }
    }

    /** Reads the layout of a lease, whose fields run from high to low: {@code time:41,worker:10,seq:12}. */
    static Layout read(Json json) {
        String list = json.string("fields");
        require(list.matches("time:[1-9]\\d?(," + FIELD + "){2,3}"));
        String[] items = list.split(",");
        Map<String, Field> fields = new HashMap<>();
        int shift = 0;
        for (int i = items.length - 1; i >= 0; i--) {
            String[] nameAndBits = items[i].split(":");
            int bits = Integer.parseInt(nameAndBits[1]);
            require(shift < 63 && shift + bits <= 64 && !fields.containsKey(nameAndBits[0]));
            fields.put(nameAndBits[0], new Field(Math.min(bits, 63 - shift), shift)); // the sign bit is never used
            shift += bits;
        }
        require(fields.containsKey("worker") && fields.containsKey("seq"));
        return new Layout(json.number("epochMs", 0, MAX_MS), json.number("unitMs", 1, 1000), fields.get("time"),
            fields.getOrDefault("datacenter", new Field(0, 0)), fields.get("worker"), fields.get("seq"));
    }

    private static void require(boolean condition) {
        if (!condition) {
            throw new IllegalArgumentException("its layout is not one that this client knows");
        }
    }

    /** The tick that holds a time. It is negative before the epoch. */
    long tickAt(long unixMs) {
        return Math.floorDiv(unixMs - epochMs, unitMs);
    }

    long startMs(long tick) {
        return epochMs + tick * unitMs;
    }
}
