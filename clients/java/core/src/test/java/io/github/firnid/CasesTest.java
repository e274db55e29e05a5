package io.github.firnid;

import static io.github.firnid.Support.PATIENCE;
import static io.github.firnid.Support.assertFails;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.function.ThrowingConsumer;

/** The cases that every client of firn must pass. */
class CasesTest {
    private static final String ONE_ID = FakeNode.ok("1001\n");
    private static JsonNode cases;

    @BeforeAll
    static void readCases() throws IOException {
        cases = new ObjectMapper().readTree(new File("../../cases.json"));
    }

    private static Stream<DynamicTest> each(String section, ThrowingConsumer<JsonNode> check) {
        assertFalse(cases.get(section).isEmpty());
        return DynamicTest.stream(cases.get(section).elements(), c -> c.path("name").asText(section), check);
    }

    private static Lease lease(ObjectNode fields) {
        return Lease.read(fields.put("token", "secret").put("renewAfterMs", 1000).toString());
    }

    @Test
    void everySectionIsTested() {
        assertEquals(Set.of("about", "presets", "layouts", "windows", "errors", "batches", "retries"),
            cases.propertyStream().map(section -> section.getKey()).collect(Collectors.toSet()));
    }

    /** The client knows no names, but must issue in whichever preset a cluster has. */
    @TestFactory
    Stream<DynamicTest> presets() {
        return each("presets", c -> {
            long timeMs = c.get("epochMs").asLong() + c.get("unitMs").asLong();
            ObjectNode fields = new ObjectMapper().createObjectNode().put("worker", 0).put("datacenter", 0)
                .put("floorMs", timeMs).put("ceilingMs", timeMs + 1000).set("layout", c);
            String list = c.get("fields").asText();
            if (list.contains("worker")) {
                int bitsBelowTime = Stream.of(list.split(",")).skip(1)
                    .mapToInt(field -> Integer.parseInt(field.split(":")[1])).sum();
                assertEquals(1L << bitsBelowTime, new Generator(lease(fields), 0, new ManualClock(timeMs)).next());
            } else {
                assertThrows(IllegalArgumentException.class, () -> lease(fields));
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> layouts() {
        return each("layouts", c -> {
            long timeMs = c.get("timeMs").asLong();
            Lease lease = lease(c.<ObjectNode>deepCopy().put("floorMs", timeMs).put("ceilingMs", timeMs + 1000));
            Generator generator = new Generator(lease, 0, new ManualClock(timeMs));
            for (long taken = 0; taken < c.get("sequence").asLong(); taken++) {
                generator.next();
            }
            assertEquals(c.get("id").asLong(), generator.next());
        });
    }

    @TestFactory
    Stream<DynamicTest> windows() {
        return each("windows", c -> {
            Lease lease = lease(c.get("lease").deepCopy());
            ManualClock clock = new ManualClock(0);
            Generator generator = new Generator(lease, 0, clock);
            long last = -1;
            for (JsonNode step : c.get("steps")) {
                if (step.has("ceilingMs")) {
                    generator.raiseCeiling(step.get("ceilingMs").asLong());
                    continue;
                }
                clock.unixMs = step.get("clockMs").asLong();
                long id = generator.next();
                if (step.has("error")) {
                    assertEquals("lease_expired", step.get("error").asText());
                    assertEquals(Generator.EXPIRED, id, step.toString());
                } else {
                    assertTrue(id > last, step.toString());
                    long timeMs = lease.layout().startMs(id >> lease.layout().time().shift());
                    assertEquals(step.get("timeMs").asLong(), timeMs, step.toString());
                    last = id;
                }
            }
            assertEquals(c.get("markMs").asLong(), generator.retire());
        });
    }

    @TestFactory
    Stream<DynamicTest> errors() {
        return each("errors", c -> {
            int status = c.get("status").asInt();
            String answer = FakeNode.answer(status, c.get("retryAfter").asText(), c.get("body").asText());
            try (FakeNode failing = new FakeNode(answer);
                FakeNode sound = new FakeNode(ONE_ID);
                Firn firn = Firn.builder(failing.url(), sound.url()).timeout(PATIENCE).build()) {
                Node alone = new Node(failing.url(), null, HttpClient.newHttpClient());
                FirnException failure =
                    assertFails(c.get("code").asText(), () -> alone.ask(Batch.request(1), PATIENCE.toNanos()));
                assertEquals(status, failure.status());
                assertEquals(c.get("retryAfterMs").asLong(), failure.retryAfter().toMillis());

                boolean retried = c.get("retried").asBoolean();
                if (retried) {
                    assertArrayEquals(new long[] {1001}, firn.fetchIds(1));
                } else {
                    assertFails(c.get("code").asText(), () -> firn.fetchIds(1));
                }
                assertEquals(retried ? 1 : 0, sound.requests.size());
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> batches() {
        return each("batches", c -> {
            try (FakeNode node = new FakeNode(FakeNode.ok(c.get("body").asText()), FakeNode.error(400, "asked_again"));
                Firn firn = Firn.builder(node.url()).timeout(PATIENCE).build()) {
                int count = c.get("count").asInt();
                if (c.get("ids").isNull()) {
                    assertFails("asked_again", () -> firn.fetchIds(count));
                } else {
                    long[] wanted = c.get("ids").valueStream().mapToLong(JsonNode::asLong).toArray();
                    assertArrayEquals(wanted, firn.fetchIds(count));
                }
                assertEquals("GET /ids?count=" + count, node.requests.get(0));
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> retries() {
        return each("retries", c -> {
            List<FakeNode> nodes = new ArrayList<>();
            for (JsonNode answers : c.get("nodes")) {
                nodes.add(new FakeNode(answers.valueStream().map(a -> answerFor(a.asText())).toArray(String[]::new)));
            }
            String[] urls = nodes.stream().map(FakeNode::url).toArray(String[]::new);
            try (Firn firn = Firn.builder(urls).timeout(Duration.ofSeconds(12)).build()) {
                for (int call = 0; call < c.get("calls").asInt(); call++) {
                    if (c.get("succeeds").asBoolean()) {
                        assertArrayEquals(new long[] {1001}, firn.fetchIds(1));
                    } else {
                        assertThrows(FirnException.class, () -> firn.fetchIds(1));
                    }
                }
                for (int i = 0; i < nodes.size(); i++) {
                    // HttpClient itself sends a GET once more if the connection closes before the first byte.
                    int sendings = c.get("nodes").get(i).get(0).asText().equals("down") ? 2 : 1;
                    assertEquals(c.get("asked").get(i).asInt() * sendings, nodes.get(i).requests.size(), "node " + i);
                }
            } finally {
                for (FakeNode node : nodes) {
                    node.close();
                }
            }
        });
    }

    private static String answerFor(String kind) {
        String[] words = (kind + " ").split(" ", -1);
        return switch (kind) {
            case "ok" -> ONE_ID;
            case "down" -> FakeNode.DOWN;
            case "cut" -> ONE_ID.substring(0, ONE_ID.length() - 3);
            case "frozen" -> FakeNode.FREEZE;
            default -> FakeNode.answer(
                Integer.parseInt(words[0]), words[1], "{\"error\":{\"code\":\"some_code\",\"message\":\"why\"}}");
        };
    }
}
