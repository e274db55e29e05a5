package io.github.firnid;

/** A worker ID that is this process's own for IDs with times from the floor up to the ceiling, and its routes. */
record Lease(
    long worker, String token, long floorMs, long ceilingMs, long renewAfterMs, long datacenter, Layout layout) {

    static Request<Lease> take(String name) {
        return Request.json("POST", "/leases", "{\"name\":" + Json.quote(name) + "}", Lease::read);
    }

    Request<Lease> renew() {
        return Request.json("PUT", "/leases/" + worker, "{\"token\":" + Json.quote(token) + "}", body -> {
            Lease renewed = read(body);
            if (renewed.worker != worker || renewed.datacenter != datacenter || !renewed.layout.equals(layout)) {
                throw new IllegalArgumentException("it renews another worker");
            }
            return renewed;
        });
    }

    /** Gives the worker back. Its next holder starts at the mark. */
    Request<String> release(long markMs) {
        String body = "{\"token\":" + Json.quote(token) + ",\"markMs\":" + markMs + "}";
        return Request.json("DELETE", "/leases/" + worker, body, empty -> empty);
    }

    static Lease read(String body) {
        Json json = Json.parse(body);
        Layout layout = Layout.read(json.object("layout"));
        return new Lease(
            json.number("worker", 0, layout.worker().greatest()),
            json.string("token"),
            json.number("floorMs", 0, Layout.MAX_MS),
            json.number("ceilingMs", 0, Layout.MAX_MS),
            json.number("renewAfterMs", 1, Integer.MAX_VALUE),
            json.number("datacenter", 0, layout.datacenter().greatest()),
            layout);
    }

    /** Leaves out the token. */
    @Override
    public String toString() {
        return "the lease on worker " + worker;
    }
}
