package io.github.firnid;

import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpTimeoutException;
import java.time.Duration;
import java.util.concurrent.TimeoutException;

/** One firn node, to which it makes single attempts. Its errors show its scheme, host and port, and no more. */
final class Node {
    private final HttpClient http;
    private final String token;
    private final String origin;
    private final String pathPrefix;

    Node(String url, String token, HttpClient http) {
        URI parsed = parse(url.contains("://") ? url.strip() : "http://" + url.strip());
        this.http = http;
        this.token = token;
        origin = parsed.getScheme() + "://" + parsed.getRawAuthority();
        pathPrefix = parsed.getRawPath().replaceAll("/+$", "");
    }

    private static URI parse(String url) {
        String want = "a firn URL must be host:port or http(s)://host:port/path, with no user, query or fragment";
        try {
            URI parsed = new URI(url);
            if (!url.matches("https?://[^@?#]+") || parsed.getHost() == null || parsed.getPort() > 65_535) {
                throw new IllegalArgumentException(want);
            }
            return parsed;
        } catch (URISyntaxException malformed) {
            throw new IllegalArgumentException(want); // with no cause, which would quote any password in the URL
        }
    }

    <T> T ask(Request<T> request, long timeoutNanos) throws InterruptedException {
        HttpResponse<String> answer = send(request, timeoutNanos);
        if (answer.statusCode() / 100 != 2) {
            throw errorIn(answer);
        }
        try {
            return request.reader().apply(answer.body());
        } catch (IllegalArgumentException bad) {
            throw FirnException.unanswered(origin + ": a bad answer: " + bad.getMessage(), bad);
        }
    }

    private HttpResponse<String> send(Request<?> request, long timeoutNanos) throws InterruptedException {
        HttpRequest.Builder outgoing = HttpRequest.newBuilder(URI.create(origin + pathPrefix + request.path()))
            .timeout(Duration.ofNanos(timeoutNanos));
        if (request.json() == null) {
            outgoing.method(request.method(), HttpRequest.BodyPublishers.noBody());
        } else {
            outgoing.method(request.method(), HttpRequest.BodyPublishers.ofString(request.json()))
                .header("Content-Type", "application/json");
        }
        if (token != null) {
            outgoing.header("Authorization", "Bearer " + token);
        }
        long deadline = System.nanoTime() + timeoutNanos;
        try {
            // Not sendAsync, which needs a thread of the common pool: callers that wait for firn may hold them all.
            return http.send(outgoing.build(), headers -> new BoundedBody(request.maxAnswerBytes(), deadline));
        } catch (IOException | IllegalArgumentException failure) { // the second is for a malformed Content-Length
            throw FirnException.unanswered(origin + ": " + describe(failure), failure);
        }
    }

    private static String describe(Exception failure) {
        if (failure instanceof HttpTimeoutException || failure.getCause() instanceof TimeoutException) {
            return "no answer in time";
        }
        return failure instanceof ConnectException ? "cannot connect" : failure.toString();
    }

    private FirnException errorIn(HttpResponse<String> answer) {
        String seconds = answer.headers().firstValue("Retry-After").orElse("");
        Duration retryAfter = Duration.ofSeconds(seconds.matches("\\d{1,9}") ? Long.parseLong(seconds) : 0);
        int status = answer.statusCode();
        String prefix = origin + ": " + status + " ";
        try {
            Json error = Json.parse(answer.body()).object("error");
            String code = error.string("code");
            return new FirnException(code, status, retryAfter, prefix + code + ": " + error.string("message"), null);
        } catch (IllegalArgumentException notFirns) {
            return new FirnException("", status, retryAfter, prefix + "from something other than firn", null);
        }
    }
}
