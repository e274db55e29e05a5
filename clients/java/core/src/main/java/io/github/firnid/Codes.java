package io.github.firnid;

/** A space of short codes. Pass a code as the person typed it. Every call asks a node. */
public final class Codes {
    private final Cluster cluster;
    private final String path;

    Codes(Cluster cluster, String space) {
        this.cluster = cluster;
        path = "/codes/" + Request.escape(space) + "/";
    }

    /**
     * Looks a code up.
     *
     * @throws FirnException if it is malformed, unknown, expired or revoked, or no node answers
     */
    public Code resolve(String code) {
        return cluster.call(Request.get(pathOf(code), Code::read));
    }

    /**
     * Uses a code up for {@code by}, such as an order's ID. It may be repeated with the same.
     *
     * @throws FirnException with the code {@code code_redeemed} if it was used for another; or as resolve does
     */
    public Code redeem(String code, String by) {
        return cluster.call(Request.json("POST", pathOf(code) + "/redeem?by=" + Request.escape(by), null, Code::read));
    }

    /** No code has a dot or a slash. They are escaped twice, since a proxy would take them for steps in the path. */
    private String pathOf(String code) {
        return path + Request.escape(code.replace(".", "%2E").replace("/", "%2F").replace("\\", "%5C"));
    }
}
