package io.github.firnid;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ssl.SSLContext;

/** A client of one firn cluster. Make one for the process, share it among threads, and close it at the end. */
public final class Firn implements AutoCloseable {
    private final Cluster cluster;
    private final String name;
    private final Clock clock;
    private final Map<String, Counter> counters = new ConcurrentHashMap<>();
    private volatile LeasedIds ids;

    private Firn(Builder settings) {
        HttpClient.Builder httpSettings = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1);
        if (settings.sslContext != null) {
            httpSettings.sslContext(settings.sslContext);
        }
        HttpClient http = httpSettings.build();
        List<Node> nodes = settings.urls.stream().map(url -> new Node(url, settings.token, http)).toList();
        cluster = new Cluster(nodes, settings.timeout);
        name = settings.name;
        clock = settings.clock;
    }

    /** Starts on a client of the nodes at these URLs: {@code host:port}, or http(s) with an optional path prefix. */
    public static Builder builder(String... urls) {
        return new Builder(List.of(urls));
    }

    /**
     * Returns the client's one source of IDs that are made in this process. The first call takes the lease,
     * so make it at start.
     *
     * @throws FirnException if no lease can be had; a later call tries again
     */
    public LeasedIds ids() {
        LeasedIds held = ids;
        return held != null ? held : takeLease();
    }

    private synchronized LeasedIds takeLease() {
        if (ids == null) {
            ids = new LeasedIds(new LeaseKeeper(cluster, name != null ? name : hostName(), clock));
        }
        return ids;
    }

    /**
     * Fetches 1 to 100,000 rising IDs from a node. It needs no lease, and so suits a short job.
     *
     * @throws FirnException if no node gives them
     */
    public long[] fetchIds(int count) {
        return cluster.call(Batch.request(count));
    }

    /** Returns the counter of a tag, which is the same one each time. It needs no lease. */
    public Counter counter(String tag) {
        return counters.computeIfAbsent(tag, absent -> new Counter(cluster, tag));
    }

    /** Returns the business numbers of a tag. They need no lease. */
    public Numbers numbers(String tag) {
        return new Numbers(cluster, tag);
    }

    /** Returns a space of short codes. It needs no lease. */
    public Codes codes(String space) {
        return new Codes(cluster, space);
    }

    /** Stops issuing, and releases the lease. If no node answers within the timeout, the lease is left to lapse. */
    @Override
    public synchronized void close() {
        if (ids != null && !cluster.isClosed()) {
            ids.close();
        }
        cluster.close();
    }

    private static String hostName() {
        try {
            String host = System.getenv("HOSTNAME"); // containers have it, and it costs no look-up
            return host != null && !host.isEmpty() ? host : InetAddress.getLocalHost().getHostName();
        } catch (UnknownHostException unknown) {
            return "java";
        }
    }

    /** The settings of a client. One that cannot work is an {@link IllegalArgumentException}. */
    public static final class Builder {
        private final List<String> urls;
        private String token;
        private String name;
        private SSLContext sslContext;
        private Duration timeout = Duration.ofSeconds(10);
        private Clock clock = Clock.SYSTEM;

        private Builder(List<String> urls) {
            if (urls.isEmpty()) {
                throw new IllegalArgumentException("a firn client needs the URL of at least one node");
            }
            this.urls = urls;
        }

        /** Sets the secret that is sent to each node: in the clear, unless its URL is https. Null is none. */
        public Builder token(String secret) {
            if (secret != null && !secret.strip().matches("\\p{Graph}+")) {
                throw new IllegalArgumentException("a firn token must be printable ASCII, with no space");
            }
            token = secret == null ? null : secret.strip();
            return this;
        }

        /** Sets the lease's label in {@code firn workers}. Null is the host's name. Uniqueness does not need it. */
        public Builder name(String label) {
            name = label;
            return this;
        }

        /** Sets whom to trust at https URLs. Null is the JVM's default. */
        public Builder sslContext(SSLContext context) {
            sslContext = context;
            return this;
        }

        /** Sets the longest that a request takes with all its retries: 10 s by default. One attempt gets a quarter. */
        public Builder timeout(Duration limit) {
            if (limit.compareTo(Duration.ofMillis(1)) < 0 || limit.compareTo(Duration.ofHours(1)) > 0) {
                throw new IllegalArgumentException("timeout " + limit + ": want 1 ms to 1 h");
            }
            timeout = limit;
            return this;
        }

        Builder clock(Clock source) {
            clock = source;
            return this;
        }

        /** Makes the client. It sends nothing yet. */
        public Firn build() {
            return new Firn(this);
        }
    }
}
