package io.github.firnid;

import java.time.Instant;
import java.time.format.DateTimeParseException;
import java.util.Optional;

/**
 * What a short code stands for.
 *
 * @param text the code as it was issued
 * @param number empty for a chosen name
 * @param value empty unless the space is stored
 * @param redeemedAt empty until the code is redeemed
 * @param by what it was redeemed for
 */
public record Code(
    String text, Optional<Long> number, Optional<String> value, Optional<Instant> redeemedAt, Optional<String> by) {

    static Code read(String body) {
        Json json = Json.parse(body);
        try {
            return new Code(json.string("code"), json.optionalString("number").map(Batch::decimal),
                json.optionalString("value"), json.optionalString("redeemedAt").map(Instant::parse),
                json.optionalString("by"));
        } catch (DateTimeParseException malformed) {
            throw new IllegalArgumentException("redeemedAt is not a time", malformed);
        }
    }
}
