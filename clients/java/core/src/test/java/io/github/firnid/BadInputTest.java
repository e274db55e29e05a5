package io.github.firnid;

import static io.github.firnid.Support.DEFAULT_FIELDS;
import static io.github.firnid.Support.NOW_MS;
import static io.github.firnid.Support.PATIENCE;
import static io.github.firnid.Support.assertFails;
import static io.github.firnid.Support.leaseJson;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Settings and answers that the client must refuse. */
class BadInputTest {
    private static void assertRefusedWithoutTheSecret(Executable action) {
        IllegalArgumentException refusal = assertThrows(IllegalArgumentException.class, action);
        assertFalse(refusal.getMessage().contains("secret"), refusal.getMessage());
        assertNull(refusal.getCause());
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "", "ftp://127.0.0.1", "me:secret@127.0.0.1", "http://me:secret word@127.0.0.1", "127.0.0.1/?token=secret",
        "127.0.0.1:99999", "127.0.0.1:secret"})
    void aBadUrl(String url) {
        assertRefusedWithoutTheSecret(() -> Firn.builder(url).build());
    }

    @Test
    void otherBadSettings() {
        assertRefusedWithoutTheSecret(Firn::builder);
        assertRefusedWithoutTheSecret(() -> Firn.builder("127.0.0.1").token("secret\nX: y"));
        assertRefusedWithoutTheSecret(() -> Firn.builder("127.0.0.1").timeout(Duration.ZERO));
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "time:41,worker:2,seq:12", "time:41,worker:10", "worker:10,time:41,seq:12", "time:41,seq:10,seq:12",
        "time:41,datacenter:10,seq:12", "time:43,worker:10,seq:12", "time:41,shard:1,worker:9,seq:12"})
    void aLayoutThatCannotHoldWorker7(String fields) {
        assertRefusedWithoutTheSecret(() -> Lease.read(leaseJson(fields, 7, NOW_MS, NOW_MS + 1000, 1000)));
    }

    @Test
    void aLeaseThatIsCutAnywhere() {
        String whole = leaseJson(DEFAULT_FIELDS, 7, NOW_MS, NOW_MS + 1000, 1000).strip();
        for (int length = 0; length < whole.length(); length++) {
            String cut = whole.substring(0, length);
            assertRefusedWithoutTheSecret(() -> Lease.read(cut));
        }
    }

    @Test
    void jsonOfAnyShapeIsReadButNotToAnyDepth() {
        String text = "{ \"later\": [1.5e3, null, true, {}, []], \"text\": \"\\u00e9\\n\\\"\", \"n\": -3 }";
        assertEquals("é\n\"", Json.parse(text).string("text"));
        assertEquals(-3, Json.parse(text).number("n", -3, 0));
        assertRefusedWithoutTheSecret(() -> Json.parse("[".repeat(60_000)));
        assertRefusedWithoutTheSecret(() -> Json.parse("{} {}"));
    }

    @Test
    void anAnswerThatIsTooLarge() throws IOException {
        try (FakeNode node = new FakeNode(FakeNode.ok("1".repeat(100_000)));
            Firn firn = Firn.builder(node.url()).timeout(PATIENCE).build()) {
            assertFails("", () -> firn.fetchIds(1), "over 65536 bytes");
        }
    }

    @Test
    void anAnswerThatStopsInItsBody() throws IOException {
        try (FakeNode node = new FakeNode("HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\n1" + FakeNode.FREEZE);
            Firn firn = Firn.builder(node.url()).timeout(Duration.ofSeconds(1)).build()) {
            assertTimeoutPreemptively(PATIENCE, () -> assertFails("", firn::ids, "no answer in time"));
        }
    }

    @Test
    void anInterruptEndsACallAndIsKept() throws IOException {
        try (FakeNode node = new FakeNode(FakeNode.FREEZE); Firn firn = Firn.builder(node.url()).build()) {
            Thread.currentThread().interrupt();
            assertFails("", () -> firn.fetchIds(1), "interrupted");
            assertTrue(Thread.interrupted());
        }
    }
}
