package io.github.firnid;

import static io.github.firnid.FakeNode.error;
import static io.github.firnid.Support.DEFAULT_FIELDS;
import static io.github.firnid.Support.NOW_MS;
import static io.github.firnid.Support.PATIENCE;
import static io.github.firnid.Support.assertFails;
import static io.github.firnid.Support.assertRising;
import static io.github.firnid.Support.await;
import static io.github.firnid.Support.leaseJson;
import static io.github.firnid.Support.timeOf;
import static io.github.firnid.Support.workerOf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A lease's life, against a node that answers as each test says. */
class LeaseTest {
    private static final long SOON = 10;
    private static final long NEVER = 3_600_000;
    private static final String RELEASED = "HTTP/1.1 204 X\r\nConnection: close\r\n\r\n";

    private final ManualClock clock = new ManualClock(NOW_MS);
    private FakeNode node;
    private Firn firn;

    private static String grant(long worker, long lengthMs, long renewAfterMs) {
        return FakeNode.ok(leaseJson(DEFAULT_FIELDS, worker, NOW_MS, NOW_MS + lengthMs, renewAfterMs));
    }

    private LeasedIds start(String... answers) throws IOException {
        node = new FakeNode(answers);
        firn = Firn.builder(node.url()).name("a \"name\"").clock(() -> clock.unixMs).timeout(PATIENCE).build();
        return firn.ids();
    }

    @AfterEach
    void close() throws IOException {
        node.answerWith(RELEASED);
        firn.close();
        node.close();
    }

    @Test
    void itIsTakenRenewedAndReleasedOnceWithItsMark() throws IOException {
        LeasedIds ids = start(grant(7, 1000, SOON), grant(7, 2000, NEVER), RELEASED);
        await("the renewal", () -> ids.status().ceiling().toEpochMilli() == NOW_MS + 2000);
        clock.unixMs += 1500;
        assertEquals(NOW_MS + 1500, timeOf(firn.ids().next()));
        firn.close();
        firn.close();
        assertEquals(List.of(
            "POST /leases {\"name\":\"a \\u0022name\\u0022\"}",
            "PUT /leases/7 {\"token\":\"secret-7\"}",
            "DELETE /leases/7 {\"token\":\"secret-7\",\"markMs\":" + (NOW_MS + 1501) + "}"), node.requests);
    }

    @Test
    void nothingIsIssuedOnceTheReleaseIsSent() throws Exception {
        LeasedIds ids = start(grant(7, 1000, NEVER), FakeNode.FREEZE);
        Thread closing = new Thread(firn::close);
        closing.start();
        await("the release", () -> node.requests.size() == 2);
        assertThrows(IllegalStateException.class, ids::next);
        closing.interrupt();
        closing.join(PATIENCE.toMillis());
        assertThrows(IllegalStateException.class, ids::next);
        assertFalse(ids.status().canIssue());
    }

    @Test
    void inAnOutageItServesUntilTheCeilingThenSaysWhyAndRecovers() throws IOException {
        LeasedIds ids = start(grant(7, 1000, SOON), error(503, "store_unavailable"));
        await("a failed renewal", () -> ids.status().problem().isPresent());
        clock.unixMs += 999;
        assertEquals(NOW_MS + 999, timeOf(ids.next()));
        assertTrue(ids.status().canIssue());

        clock.unixMs++;
        FirnException expired = assertFails("lease_expired", ids::next, "worker 7", "store_unavailable", node.url());
        assertFalse(expired.getMessage().contains("secret"));
        assertFalse(ids.status().canIssue());

        node.answerWith(grant(7, 2000, NEVER));
        await("the recovery", () -> ids.status().problem().isEmpty());
        assertEquals(NOW_MS + 1000, timeOf(ids.next()));
    }

    @Test
    void aCallPastTheCeilingHasTheLeaseRenewedAtOnce() throws IOException {
        LeasedIds ids = start(grant(7, 1000, NEVER), grant(7, 9000, NEVER));
        clock.unixMs += 5000;
        assertEquals(NOW_MS + 5000, timeOf(ids.next()));
    }

    @Test
    void aCallAfterALongPauseGetsANewLease() throws IOException {
        LeasedIds ids = start(grant(7, 1000, NEVER), error(409, "stale_token"), grant(3, 9000, NEVER));
        clock.unixMs += 5000;
        assertEquals(3, workerOf(ids.next()));
    }

    @Test
    void aLostWorkerIsLeftAtOnceAndIdsKeepRisingOnTheNext() throws IOException {
        LeasedIds ids = start(grant(7, 1000, SOON));
        clock.unixMs += 500;
        long before = ids.next();
        node.answerWith(error(409, "stale_token"), error(403, "forbidden"));
        await("the loss", () -> !ids.status().canIssue());
        assertFails("lease_expired", ids::next, "was lost", "forbidden");

        node.answerWith(grant(3, 1000, NEVER));
        await("a new lease", () -> ids.status().canIssue());
        assertEquals(3, workerOf(assertRising(before, ids.next())[1]));
    }

    @Test
    void aRenewalOfAnotherWorkerGrantsNothing() throws IOException {
        LeasedIds ids = start(grant(7, 1000, SOON), grant(8, 9000, SOON));
        await("a failed renewal", () -> ids.status().problem().isPresent());
        assertEquals(NOW_MS + 1000, ids.status().ceiling().toEpochMilli());
    }

    @Test
    void aClockAheadOfFirnsIsNamedAndDoesNotFloodTheNodes() throws IOException {
        LeasedIds ids = start(grant(7, 1000, NEVER));
        clock.unixMs += 60_000;
        for (int i = 0; i < 100; i++) { // only the first waits
            assertFails("lease_expired", ids::next, "clock is ahead");
        }
        assertEquals(2, node.requests.size());
    }

    @Test
    void issuingAllocatesNothing() throws IOException {
        LeasedIds ids = start(grant(7, 1_000_000, NEVER));
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        ids.next();
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 200_000; i++) {
            clock.unixMs += i % 2;
            ids.next();
        }
        long allocated = threads.getCurrentThreadAllocatedBytes() - before;
        assertTrue(allocated < 20_000, allocated + " bytes");
    }
}
