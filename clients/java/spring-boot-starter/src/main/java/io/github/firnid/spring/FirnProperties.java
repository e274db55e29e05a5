package io.github.firnid.spring;

import java.time.Duration;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/** The settings under {@code firn}. Those that are not set are null. */
@ConfigurationProperties("firn")
record FirnProperties(@DefaultValue List<String> urls, String token, String name, Duration timeout, String sslBundle) {
    /** Leaves out the token. */
    @Override
    public String toString() {
        return "firn's settings";
    }
}
