package io.github.firnid;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads JSON into maps, lists, strings, longs, doubles and booleans, so that the client needs no library. */
final class JsonParser {
    private static final int MAX_DEPTH = 16;
    private static final Pattern LITERAL = Pattern.compile("true|false|null|-?\\d+(\\.\\d+)?([eE][+-]?\\d+)?");

    private final String text;
    private int at;

    private JsonParser(String text) {
        this.text = text;
    }

    static Object parse(String text) {
        JsonParser parser = new JsonParser(text);
        Object value = parser.value(0);
        parser.skipSpace();
        parser.require(parser.at == text.length());
        return value;
    }

    private Object value(int depth) {
        require(depth <= MAX_DEPTH);
        if (accept('{')) {
            return object(depth);
        }
        if (accept('[')) {
            return array(depth);
        }
        return accept('"') ? string() : literal();
    }

    private Map<String, Object> object(int depth) {
        Map<String, Object> members = new HashMap<>();
        while (!accept('}')) {
            require((members.isEmpty() || accept(',')) && accept('"'));
            String name = string();
            require(accept(':'));
            members.put(name, value(depth + 1));
        }
        return members;
    }

    private List<Object> array(int depth) {
        List<Object> items = new ArrayList<>();
        while (!accept(']')) {
            require(items.isEmpty() || accept(','));
            items.add(value(depth + 1));
        }
        return items;
    }

    private String string() {
        StringBuilder value = new StringBuilder();
        for (char c = take(); c != '"'; c = take()) {
            value.append(c == '\\' ? escape() : c);
        }
        return value.toString();
    }

    private char escape() {
        char c = take();
        if (c == 'u') {
            return (char) HexFormat.fromHexDigits(new String(new char[] {take(), take(), take(), take()}));
        }
        int index = "\"\\/bfnrt".indexOf(c);
        require(index >= 0);
        return "\"\\/\b\f\n\r\t".charAt(index);
    }

    private Object literal() {
        Matcher literal = LITERAL.matcher(text).region(at, text.length());
        require(literal.lookingAt());
        at = literal.end();
        return switch (literal.group()) {
            case "null" -> null;
            case "true" -> true;
            case "false" -> false;
            default -> number(literal.group());
        };
    }

    private static Object number(String digits) {
        try {
            return Long.valueOf(digits);
        } catch (NumberFormatException notWhole) {
            return Double.valueOf(digits);
        }
    }

    /** Moves past the next character after any white space, if it is the one given. */
    private boolean accept(char wanted) {
        skipSpace();
        boolean found = at < text.length() && text.charAt(at) == wanted;
        if (found) {
            at++;
        }
        return found;
    }

    private char take() {
        require(at < text.length());
        return text.charAt(at++);
    }

    private void skipSpace() {
        while (at < text.length() && " \t\r\n".indexOf(text.charAt(at)) >= 0) {
            at++;
        }
    }

    private void require(boolean condition) {
        if (!condition) {
            throw new IllegalArgumentException("it is not JSON, at character " + at);
        }
    }
}
