package io.github.firnid;

import static io.github.firnid.Support.PATIENCE;
import static io.github.firnid.Support.assertFails;
import static io.github.firnid.Support.await;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What a counter holds, against a node that answers as each test says. */
class CounterTest {
    private static final String UNKNOWN = FakeNode.error(404, "unknown_tag");

    private FakeNode node;
    private Firn firn;

    private static String range(long first, long count, long delta) {
        return FakeNode.ok("{\"first\":\"" + first + "\",\"count\":" + count + ",\"delta\":" + delta + "}");
    }

    private Counter start(String tag, String... answers) throws IOException {
        node = new FakeNode(answers);
        firn = Firn.builder(node.url() + "/prefix/").timeout(PATIENCE).build();
        return firn.counter(tag);
    }

    @AfterEach
    void close() throws IOException {
        firn.close();
        node.close();
    }

    @Test
    void theNextRangeIsFetchedAhead() throws IOException {
        Counter counter = start("orders", range(1, 2, 10), range(51, 2, 10), UNKNOWN);
        assertEquals(1, counter.next());
        await("the second request", () -> node.requests.size() == 2);
        assertEquals(List.of(11L, 51L, 61L), Stream.generate(firn.counter("orders")::next).limit(3).toList());
        assertFails("unknown_tag", counter::next);

        node.answerWith(range(101, 2, 10), UNKNOWN);
        assertEquals(101, counter.next());
    }

    @Test
    void aBadRangeIsNotUsed() throws IOException {
        Counter counter = start("orders",
            range(Long.MAX_VALUE, 2, 1), range(-1, 1, 1), range(5, 0, 1), range(Long.MAX_VALUE, 1, 1));
        assertEquals(Long.MAX_VALUE, counter.next());
    }

    @Test
    void aTagCannotLeaveItsRoute() throws IOException {
        assertFails("unknown_tag", start("../id?a b", UNKNOWN)::next);
        assertEquals(List.of("GET /prefix/range/..%2Fid%3Fa%20b"), node.requests);
    }

    @Test
    void aClosedClientFetchesNothing() throws IOException {
        Counter counter = start("orders", range(1, 1, 1));
        firn.close();
        assertThrows(IllegalStateException.class, counter::next);
        assertThrows(IllegalStateException.class, firn::ids);
        assertEquals(List.of(), node.requests);
    }
}
