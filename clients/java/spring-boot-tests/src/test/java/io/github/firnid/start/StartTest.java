package io.github.firnid.start;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.mybatisplus.core.MybatisConfiguration;
import com.baomidou.mybatisplus.core.MybatisSqlSessionFactoryBuilder;
import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import io.github.firnid.Firn;
import io.github.firnid.FirnProcess;
import io.github.firnid.LeasedIds;
import io.github.firnid.spring.FirnAutoConfiguration;
import java.nio.file.Path;
import org.apache.ibatis.session.SqlSessionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Isolated;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.expression.spel.standard.SpelExpressionParser;

/** How the starter meets different applications, and how a start fails. */
@ExtendWith(OutputCaptureExtension.class)
@Isolated("It reads all that the process prints")
class StartTest {
    private static FirnProcess node;

    private final ApplicationContextRunner withoutUrls =
        new ApplicationContextRunner().withConfiguration(AutoConfigurations.of(FirnAutoConfiguration.class));
    /** In the form that a YAML list takes. */
    private final ApplicationContextRunner application =
        withoutUrls.withPropertyValues("firn.urls[0]=" + node.address(), "firn.timeout=60s");

    @BeforeAll
    static void startNode(@TempDir Path folder) throws Exception {
        node = new FirnProcess(folder);
    }

    @AfterAll
    static void killNode() {
        node.kill();
    }

    @Test
    void itIsOffWithoutUrlsButAnEmptyListIsAnError() {
        withoutUrls.run(context -> assertThat(context).doesNotHaveBean(Firn.class));
        withoutUrls.withPropertyValues("firn.urls=")
            .run(context -> assertThat(context).getFailure().hasMessageContaining("at least one node"));
    }

    @Test
    void itNeedsNoneOfTheFrameworks() {
        application.withClassLoader(new FilteredClassLoader("com.baomidou", "org.hibernate",
            "org.springframework.boot.actuate", "org.springframework.boot.health")).run(context -> {
                assertThat(context.getBean(LeasedIds.class).next()).isPositive();
                assertThat(context).doesNotHaveBean("firnHealthIndicator").doesNotHaveBean("firnIdentifierGenerator");
            });
    }

    @Test
    void aSessionFactoryOfTheApplicationsOwnUsesFirn() {
        MybatisConfiguration own = new MybatisConfiguration();
        application.withBean(SqlSessionFactory.class, () -> new MybatisSqlSessionFactoryBuilder().build(own))
            .run(context -> assertThat(GlobalConfigUtils.getGlobalConfig(own).getIdentifierGenerator())
                .isSameAs(context.getBean("firnIdentifierGenerator")));
    }

    @Test
    void aGeneratorOfTheApplicationsOwnIsKept() {
        IdentifierGenerator own = entity -> 1;
        application.withBean(IdentifierGenerator.class, () -> own)
            .run(context -> assertThat(context).getBean(IdentifierGenerator.class).isSameAs(own));
    }

    @Test
    void healthIsDownWhenNoIdCanBeIssued() {
        application.run(context -> {
            context.getBean(Firn.class).close();
            Object health = new SpelExpressionParser().parseExpression("health()")
                .getValue(context.getBean("firnHealthIndicator"));
            assertThat(health).asString().contains("DOWN", "problem=the firn client is closed");
        });
    }

    @Test
    void eachFailedStartIsOneShortReport(@TempDir Path folder, CapturedOutput output) throws Exception {
        String secret = FirnProcess.newToken(folder, "leases");
        try (FirnProcess full =
            new FirnProcess(folder, "--tokens-file", "tokens", "--layout", "time:41,worker:1,seq:12")) {
            String urls = "--firn.urls=" + full.address();
            assertThat(failedStart(output, urls, "--firn.token=wrong-secret"))
                .contains("401 unauthorized", "Set firn.token").doesNotContain("wrong-secret");
            assertThat(failedStart(output, urls, "--firn.token=" + secret))
                .contains("503 no_worker", "firn workers").doesNotContain(secret);
            full.kill();
            assertThat(failedStart(output, urls)).contains(full.address() + ": cannot connect", "Check firn.urls");
        }
    }

    private static String failedStart(CapturedOutput output, String... arguments) {
        int before = output.length();
        assertThatThrownBy(() -> SpringApplication.run(FirnAutoConfiguration.class, arguments))
            .isInstanceOf(BeanCreationException.class);
        String printed = output.toString().substring(before);
        assertThat(printed).containsOnlyOnce("APPLICATION FAILED TO START").doesNotContain("\tat ");
        return printed;
    }
}
