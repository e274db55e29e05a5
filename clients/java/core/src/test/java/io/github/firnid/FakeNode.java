package io.github.firnid;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A node on loopback that gives its answers in turn and repeats the last. They are raw, so they can be broken. */
final class FakeNode implements AutoCloseable {
    /** Closes the connection. */
    static final String DOWN = "";
    /** At the end of an answer, or alone: sends nothing more, and keeps the connection open. */
    static final String FREEZE = "<freeze>";

    /** Each request as "METHOD path body". */
    final List<String> requests = new CopyOnWriteArrayList<>();

    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    private List<String> answers;
    private int turn;

    FakeNode(String... answers) throws IOException {
        this.answers = List.of(answers);
        new Thread(this::acceptAll).start();
    }

    static String answer(int status, String retryAfter, String body) {
        return "HTTP/1.1 " + status + " X\r\nConnection: close\r\nContent-Length: " + body.length() + "\r\n"
            + (retryAfter.isEmpty() ? "" : "Retry-After: " + retryAfter + "\r\n") + "\r\n" + body;
    }

    static String ok(String body) {
        return answer(200, "", body);
    }

    static String error(int status, String code) {
        return answer(status, "", "{\"error\":{\"code\":\"" + code + "\",\"message\":\"why\"}}");
    }

    String url() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    synchronized void answerWith(String... later) {
        answers = List.of(later);
        turn = 0;
    }

    private synchronized String answerTo(String request) {
        requests.add(request);
        return answers.get(Math.min(turn++, answers.size() - 1));
    }

    private void acceptAll() {
        try {
            while (true) {
                Socket connection = listener.accept();
                new Thread(() -> serve(connection)).start();
            }
        } catch (IOException closed) {
            // The test has ended.
        }
    }

    private void serve(Socket connection) {
        try (connection) {
            var in = new BufferedReader(new InputStreamReader(connection.getInputStream(), StandardCharsets.UTF_8));
            String answer = answerTo(readRequest(in));
            connection.getOutputStream().write(answer.replace(FREEZE, "").getBytes(StandardCharsets.UTF_8));
            if (answer.endsWith(FREEZE)) {
                in.transferTo(Writer.nullWriter()); // until the client leaves
            }
        } catch (IOException left) {
            // A client may hang up at any time.
        }
    }

    private static String readRequest(BufferedReader in) throws IOException {
        StringBuilder request = new StringBuilder(readLine(in).replace("HTTP/1.1", ""));
        int length = 0;
        for (String header = readLine(in); !header.isEmpty(); header = readLine(in)) {
            if (header.startsWith("Content-Length: ")) {
                length = Integer.parseInt(header.split(" ")[1]);
            }
        }
        for (int i = 0; i < length; i++) {
            request.append((char) in.read());
        }
        return request.toString().strip();
    }

    private static String readLine(BufferedReader in) throws IOException {
        String line = in.readLine();
        if (line == null) {
            throw new IOException("the request is cut short");
        }
        return line;
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
