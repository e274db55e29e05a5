package io.github.firnid.spring;

import io.github.firnid.LeaseStatus;
import io.github.firnid.LeasedIds;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The health indicator for Spring Boot 3. Boot 3 and 4 have these classes in different packages. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(HealthIndicator.class)
@ConditionalOnProperty(name = "management.health.firn.enabled", matchIfMissing = true)
final class Boot3Health {
    @Bean
    @ConditionalOnMissingBean(name = "firnHealthIndicator")
    HealthIndicator firnHealthIndicator(LeasedIds ids) {
        return () -> {
            LeaseStatus status = ids.status();
            Health.Builder health = status.canIssue() ? Health.up() : Health.down();
            status.problem().ifPresent(problem -> health.withDetail("problem", problem));
            return health.withDetail("worker", status.worker())
                .withDetail("ceiling", status.ceiling().toString())
                .build();
        };
    }
}
