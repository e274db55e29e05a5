package io.github.firnid;

import static io.github.firnid.Support.PATIENCE;
import static io.github.firnid.Support.assertFails;
import static io.github.firnid.Support.assertRising;
import static io.github.firnid.Support.await;
import static io.github.firnid.Support.takeConcurrently;
import static io.github.firnid.Support.timeOf;
import static io.github.firnid.Support.workerOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The client against real firn processes. */
class RealNodeTest {
    @TempDir
    private Path folder;

    private static void assertCannotStart(Firn.Builder settings, String code, String... messageParts) {
        try (Firn firn = settings.build()) {
            String message = assertTimeoutPreemptively(PATIENCE, () -> assertFails(code, firn::ids, messageParts))
                .getMessage();
            assertFalse(message.contains("wrong-secret"), message);
        }
    }

    @Test
    void aLeaseIsRenewedOnAnotherNodeAndReleased() throws Exception {
        try (FirnProcess first = new FirnProcess(folder, "--lease", "6s");
            FirnProcess second = new FirnProcess(folder, "--lease", "6s")) {
            try (Firn firn = Firn.builder(first.address(), second.address()).name("orders").build()) {
                long before = System.currentTimeMillis();
                long id = firn.ids().next();
                assertTrue(timeOf(id) >= before && timeOf(id) <= System.currentTimeMillis());
                assertEquals(firn.ids().status().worker(), workerOf(id));
                assertNotEquals(workerOf(id), workerOf(assertRising(firn.fetchIds(100_000))[0]));
                assertTrue(FirnProcess.run(folder, "workers").contains("application"));

                first.kill();
                Instant ceiling = firn.ids().status().ceiling();
                assertRising(id, takeConcurrently(50_000, firn.ids()::next)[0]);
                await("a renewal", () -> firn.ids().status().ceiling().isAfter(ceiling));
            }
            String workers = FirnProcess.run(folder, "workers");
            assertTrue(workers.contains("released") && !workers.contains("application"), workers);
        }
    }

    @Test
    void eachKeyCountsByItselfAndARefKeepsItsNumbers() throws Exception {
        FirnProcess.run(folder, "tag", "create", "invoices", "--keyed", "--format", "{key}-{n:3}");
        FirnProcess.run(folder, "tag", "create", "orders", "--format", "O{n:2}");
        try (FirnProcess node = new FirnProcess(folder);
            Firn firn = Firn.builder(node.address()).timeout(PATIENCE).build()) {
            String key = "租户 \"a+b\"/&=%41 ";
            Numbers invoices = firn.numbers("invoices");
            assertEquals(List.of(key + "-001", key + "-002"), invoices.take(2, key, "#1"));
            assertEquals(List.of(key + "-001", key + "-002"), invoices.take(2, key, "#1"));
            assertEquals(key + "-003", invoices.next(key, null));
            assertEquals("O01", firn.numbers("orders").next());
            assertFails("ref_reused", () -> invoices.next(key, "#1"));
            assertThrows(IllegalArgumentException.class, () -> invoices.next("租户\ud800", null));
        }
    }

    @Test
    void aCodeIsRedeemedOnceHoweverItIsTyped() throws Exception {
        FirnProcess.run(folder, "code", "create", "coupons", "--kind", "stored");
        String text = FirnProcess.run(folder, "code", "issue", "coupons", "--count", "1", "--value", "10%").strip();
        try (FirnProcess node = new FirnProcess(folder);
            Firn firn = Firn.builder(node.address()).timeout(PATIENCE).build()) {
            Codes coupons = firn.codes("coupons");
            assertEquals(Optional.empty(), coupons.resolve(text).redeemedAt());
            Code redeemed = coupons.redeem(" " + text + "-", "订单 1&2");
            assertEquals(text + " 10% 订单 1&2", text + " " + redeemed.value().get() + " " + redeemed.by().get());
            assertTrue(redeemed.redeemedAt().isPresent() && redeemed.number().isPresent());
            assertEquals(List.of(redeemed, redeemed), List.of(coupons.redeem(text, "订单 1&2"), coupons.resolve(text)));
            assertFails("code_redeemed", () -> coupons.redeem(text, "another"));
            assertFails("bad_request", () -> coupons.redeem("../x", "another"));
        }
    }

    @Test
    void countersOutliveANodeAndAStrictOneHoldsNothing() throws Exception {
        FirnProcess.run(folder, "tag", "create", "shop:orders", "--step", "500");
        FirnProcess.run(folder, "tag", "create", "invoices", "--strict");
        try (FirnProcess first = new FirnProcess(folder);
            FirnProcess second = new FirnProcess(folder);
            Firn one = Firn.builder(first.address(), second.address()).timeout(PATIENCE).build();
            Firn other = Firn.builder(second.address()).timeout(PATIENCE).build()) {
            Counter mine = one.counter("invoices");
            Counter theirs = other.counter("invoices");
            assertArrayEquals(
                new long[] {1, 2, 3, 4}, new long[] {mine.next(), theirs.next(), mine.next(), theirs.next()});

            assertEquals(1, one.counter("shop:orders").next());
            first.kill();
            assertEquals(2, takeConcurrently(5000, one.counter("shop:orders")::next)[0]);
            assertFails("unknown_tag", one.counter("missing")::next);
        }
    }

    @Test
    void aNodeWithTokensAndTlsServesOnlyAClientWithBoth() throws Exception {
        String secret = FirnProcess.newToken(folder, "leases");
        SSLContext trust = SelfSigned.write(folder);
        try (FirnProcess node =
            new FirnProcess(folder, "--tokens-file", "tokens", "--tls-cert", "cert.pem", "--tls-key", "key.pem")) {
            String url = "https://" + node.address();
            try (Firn firn = Firn.builder(url).token(secret).sslContext(trust).timeout(PATIENCE).build()) {
                assertRising(0, firn.ids().next());
                assertFails("forbidden", () -> firn.fetchIds(1));
            }
            assertCannotStart(Firn.builder(url).token("wrong-secret").sslContext(trust), "unauthorized", url, "401");
            assertCannotStart(Firn.builder(url).token(secret), "", "SSLHandshakeException");
        }
    }

    @Test
    void aFullPoolAndThenAnUnreachableClusterAreClearErrors() throws Exception {
        try (FirnProcess node = new FirnProcess(folder, "--layout", "time:41,worker:1,seq:12")) {
            assertCannotStart(Firn.builder(node.address()), "no_worker", node.address(), "worker IDs");
            node.kill();
            assertCannotStart(Firn.builder(node.address()), "", node.address(), "cannot connect");
        }
    }

    @Test
    void theReadmesExampleRuns() throws Exception {
        String example = Files.readString(Path.of("../README.md")).split("```java\n")[1].split("```")[0];
        Path source = Files.writeString(folder.resolve("Example.java"), example);
        Path output = folder.resolve("output");
        FirnProcess.run(folder, "tag", "create", "orders");
        try (FirnProcess node = new FirnProcess(folder)) {
            Process java = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-cp", "target/classes", source.toString(), node.address())
                .redirectErrorStream(true).redirectOutput(output.toFile()).start();
            boolean ended = java.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS);
            java.destroyForcibly();
            List<String> lines = Files.readAllLines(output);
            assertTrue(ended && java.exitValue() == 0, lines.toString());
            List<Long> numbers = lines.stream().filter(line -> line.matches("\\d+")).map(Long::valueOf).toList();
            assertEquals(System.currentTimeMillis(), timeOf(numbers.get(0)), PATIENCE.toMillis());
            assertEquals(1, numbers.get(1));
        }
    }
}
