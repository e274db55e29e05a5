package io.github.firnid.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import io.github.firnid.FirnProcess;
import io.github.firnid.LeasedIds;
import io.github.firnid.SelfSigned;
import jakarta.persistence.EntityManager;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;

/** Runs the whole application on a node with tokens and TLS. */
class ShopTest {
    @TempDir
    private Path folder;

    @Test
    void rowsGetIdsFromTheLeaseWhichIsReleasedAtShutdown() throws Exception {
        String secret = FirnProcess.newToken(folder, "leases");
        SelfSigned.write(folder);
        try (FirnProcess node = new FirnProcess(
            folder, "--lease", "1h", "--tokens-file", "tokens", "--tls-cert", "cert.pem", "--tls-key", "key.pem")) {
            ConfigurableApplicationContext shop = SpringApplication.run(Shop.class,
                "--firn.urls=https://" + node.address(), "--firn.token=" + secret, "--firn.name=the-shop",
                "--firn.timeout=60s", "--firn.ssl-bundle=firn",
                "--spring.ssl.bundle.pem.firn.truststore.certificate=file:" + folder.resolve("cert.pem"),
                "--management.endpoint.health.show-details=always");
            LeasedIds ids = shop.getBean(LeasedIds.class);
            try (shop) {
                assertInsertsUse(ids, shop);
                assertThat(health(shop, "status.code")).isEqualTo("UP");
                assertThat(health(shop, "details['worker']")).isEqualTo(ids.status().worker());
                assertThat(FirnProcess.run(folder, "workers")).contains("application", "the-shop");
            }
            assertThat(FirnProcess.run(folder, "workers")).contains("released").doesNotContain("application");
        }
    }

    private static void assertInsertsUse(LeasedIds ids, ApplicationContext shop) {
        JdbcTemplate sql = shop.getBean(JdbcTemplate.class);
        sql.execute("create table purchase (id bigint primary key)");
        long before = ids.next();
        shop.getBean(Shop.Purchases.class).insert(new Shop.Purchase());
        shop.getBean(Shop.Customers.class).save(new Shop.Customer());
        persist(shop, new Shop.Coupon());
        persist(shop, new Shop.Shelf());
        long after = IdWorker.getId();

        String all = "select id from purchase union select id from customer union select id from shelf"
            + " union select cast(id as bigint) from coupon";
        assertThat(sql.queryForList(all, Long.class)).hasSize(4).allSatisfy(id -> {
            assertThat(id).isStrictlyBetween(before, after);
            assertThat(id >> 12 & 1023).isEqualTo(ids.status().worker());
        });
        assertThat(after).isLessThan(ids.next());
        assertThatThrownBy(() -> persist(shop, new Shop.TooNarrow())).hasMessageContaining("not java.lang.Integer");
    }

    private static void persist(ApplicationContext shop, Object entity) {
        shop.getBean(TransactionTemplate.class)
            .executeWithoutResult(transaction -> shop.getBean(EntityManager.class).persist(entity));
    }

    /** By reflection, as the endpoint's package differs between Boot 3 and 4. */
    private static Object health(ApplicationContext shop, String part) {
        return new SpelExpressionParser().parseExpression("healthForPath('firn')." + part)
            .getValue(shop.getBean("healthEndpoint"));
    }
}
