package io.github.firnid.spring;

import com.baomidou.mybatisplus.core.MybatisConfiguration;
import com.baomidou.mybatisplus.core.config.GlobalConfig;
import com.baomidou.mybatisplus.core.incrementer.DefaultIdentifierGenerator;
import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import io.github.firnid.LeasedIds;
import org.apache.ibatis.session.SqlSessionFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Makes MyBatis-Plus's ASSIGN_ID use firn, unless the application has a generator of its own. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(IdentifierGenerator.class)
@ConditionalOnMissingBean(IdentifierGenerator.class)
final class MybatisPlusSupport {
    @Bean
    IdentifierGenerator firnIdentifierGenerator(LeasedIds ids) {
        return entity -> ids.next();
    }

    /**
     * MyBatis-Plus gives that bean only to the session factory that it makes. One that the application makes, as for
     * a second database, would keep the default generator, whose worker IDs can collide.
     */
    @Bean
    static BeanPostProcessor firnSessionFactoryProcessor(ObjectProvider<IdentifierGenerator> generator) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                if (bean instanceof SqlSessionFactory factory
                    && factory.getConfiguration() instanceof MybatisConfiguration configuration) {
                    GlobalConfig settings = GlobalConfigUtils.getGlobalConfig(configuration);
                    if (settings.getIdentifierGenerator() instanceof DefaultIdentifierGenerator) {
                        settings.setIdentifierGenerator(generator.getObject());
                        IdWorker.setIdentifierGenerator(generator.getObject());
                    }
                }
                return bean;
            }
        };
    }
}
