package io.github.firnid.spring;

import io.github.firnid.Firn;
import io.github.firnid.LeasedIds;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;

/** With {@code firn.urls} set, takes a lease at start, gives its IDs to the frameworks in use, and releases it. */
@AutoConfiguration(beforeName = "com.baomidou.mybatisplus.autoconfigure.IdentifierGeneratorAutoConfiguration")
@Conditional(UrlsAreSet.class)
@EnableConfigurationProperties(FirnProperties.class)
@Import({MybatisPlusSupport.class, HibernateSupport.class, Boot3Health.class, Boot4Health.class})
public final class FirnAutoConfiguration {
    FirnAutoConfiguration() {
    }

    /** Spring closes it at shutdown, after the beans that use it. */
    @Bean
    @ConditionalOnMissingBean
    Firn firn(FirnProperties properties, ObjectProvider<SslBundles> bundles) {
        Firn.Builder builder = Firn.builder(properties.urls().toArray(String[]::new)).name(properties.name());
        if (properties.token() != null && !properties.token().isEmpty()) {
            builder.token(properties.token());
        }
        if (properties.timeout() != null) {
            builder.timeout(properties.timeout());
        }
        if (properties.sslBundle() != null) {
            builder.sslContext(bundles.getObject().getBundle(properties.sslBundle()).createSslContext());
        }
        return builder.build();
    }

    /** Never lazy: an application that can get no lease should fail at start, not at its first insert. */
    @Bean
    @Lazy(false)
    LeasedIds firnIds(Firn firn) {
        return firn.ids();
    }
}
