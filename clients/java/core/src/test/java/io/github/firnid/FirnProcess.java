package io.github.firnid;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A real firn node on loopback. Nodes in one folder share an embedded store, and so are one cluster. */
public final class FirnProcess implements AutoCloseable {
    private static final long PATIENCE_SECONDS = 60;
    private static final Pattern ADDRESS = Pattern.compile("\"address\":\"(.+?)\".*\"listening\"");
    private static final Pattern READY = Pattern.compile("\"message\":\"ready\"");

    private final Process process;
    private final Path log;
    private final String address;

    /** Returns once the node is ready. */
    public FirnProcess(Path folder, String... flags) throws IOException, InterruptedException {
        log = Files.createTempFile(folder, "node", ".log");
        ProcessBuilder command = command(folder, "serve", "--listen", "127.0.0.1:0");
        command.command().addAll(List.of(flags));
        process = command.redirectError(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        address = awaitLog(ADDRESS).group(1);
        awaitLog(READY);
    }

    /** Runs a command on the folder's store, and returns what it printed to stdout. */
    public static String run(Path folder, String... arguments) throws IOException, InterruptedException {
        Path stdout = folder.resolve("stdout");
        Process run = command(folder, arguments)
            .redirectOutput(stdout.toFile()).redirectError(folder.resolve("stderr").toFile()).start();
        if (!run.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS) || run.exitValue() != 0) {
            run.destroyForcibly();
            throw new AssertionError(List.of(arguments) + " failed: " + Files.readString(folder.resolve("stderr")));
        }
        return Files.readString(stdout);
    }

    /** Writes the file {@code tokens} in the folder, with one token of that scope, and returns its secret. */
    public static String newToken(Path folder, String scope) throws IOException, InterruptedException {
        Files.writeString(folder.resolve("tokens"), run(folder, "token", "new", "test", "--scope", scope));
        return Pattern.compile("[\\w-]{32,}").matcher(Files.readString(folder.resolve("stderr")))
            .results().findFirst().orElseThrow().group();
    }

    private static ProcessBuilder command(Path folder, String... arguments) {
        List<String> words = new ArrayList<>(List.of(arguments));
        words.add(0, Objects.requireNonNull(System.getenv("FIRN_BINARY"), "set FIRN_BINARY, or use test.sh"));
        ProcessBuilder command = new ProcessBuilder(words).directory(folder.toFile());
        command.environment().keySet().removeIf(name -> name.startsWith("FIRN_"));
        command.environment().put("FIRN_DATA_DIR", folder.resolve("data").toString());
        return command;
    }

    private Matcher awaitLog(Pattern pattern) throws IOException, InterruptedException {
        long began = System.nanoTime();
        while (process.isAlive() && System.nanoTime() - began < TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS)) {
            Matcher line = pattern.matcher(Files.readString(log));
            if (line.find()) {
                return line;
            }
            Thread.sleep(10);
        }
        close();
        throw new AssertionError("want " + pattern + " in: " + Files.readString(log));
    }

    /** Its host and port. */
    public String address() {
        return address;
    }

    /** Ends it as {@code kill -9} does. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }
}
