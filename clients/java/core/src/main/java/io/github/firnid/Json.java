package io.github.firnid;

import java.util.Map;
import java.util.Optional;

/**
 * A JSON object from a node. Whatever is malformed, missing or out of range is an
 * {@link IllegalArgumentException}, which never quotes the text, since that may hold a token.
 */
final class Json {
    private final Map<?, ?> members;

    private Json(Object value, String name) {
        if (!(value instanceof Map<?, ?> map)) {
            throw new IllegalArgumentException(name + " is not a JSON object");
        }
        members = map;
    }

    static Json parse(String text) {
        return new Json(JsonParser.parse(text), "it");
    }

    /** Writes a string as JSON. */
    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') {
                quoted.append(String.format("\\u%04x", (int) c));
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }

    Json object(String name) {
        return new Json(members.get(name), name);
    }

    String string(String name) {
        if (members.get(name) instanceof String value) {
            return value;
        }
        throw new IllegalArgumentException(name + " is not a string");
    }

    Optional<String> optionalString(String name) {
        return members.containsKey(name) ? Optional.of(string(name)) : Optional.empty();
    }

    long number(String name, long least, long greatest) {
        if (members.get(name) instanceof Long value && value >= least && value <= greatest) {
            return value;
        }
        throw new IllegalArgumentException(name + " is not a whole number from " + least + " to " + greatest);
    }
}
