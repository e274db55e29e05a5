package io.github.firnid;

import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One JVM of the fleet in scripts/internal/e2e/jvms_test.go. It prints an ID about every millisecond, so that two
 * holders of one worker would soon print the same. Each line on stdin sets its clock's error in milliseconds.
 * It ends cleanly when stdin does.
 */
final class FleetMember {
    private static final AtomicLong CLOCK_ERROR_MS = new AtomicLong();
    private static final Clock CLOCK = () -> System.currentTimeMillis() + CLOCK_ERROR_MS.get();

    private FleetMember() {
    }

    public static void main(String[] urls) throws InterruptedException {
        Thread commands = new Thread(() -> {
            for (Scanner stdin = new Scanner(System.in); stdin.hasNextLong();) {
                CLOCK_ERROR_MS.set(stdin.nextLong());
            }
        });
        commands.setDaemon(true);
        commands.start();
        try (Firn firn = Firn.builder(urls).name("jvm-" + ProcessHandle.current().pid()).clock(CLOCK).build()) {
            while (commands.isAlive()) {
                Thread.sleep(issue(firn) ? 1 : 200);
            }
        }
    }

    /** Prints "id ID", or "error CODE MS MESSAGE", where MS is how far the clock is past any ceiling. */
    private static boolean issue(Firn firn) {
        LeasedIds ids = null;
        try {
            ids = firn.ids();
            System.out.println("id " + ids.next());
            return true;
        } catch (FirnException failure) {
            long pastCeilingMs = ids == null ? 0 : CLOCK.unixMs() - ids.status().ceiling().toEpochMilli();
            System.out.println("error " + failure.code() + " " + pastCeilingMs + " " + failure.getMessage());
            return false;
        }
    }
}
