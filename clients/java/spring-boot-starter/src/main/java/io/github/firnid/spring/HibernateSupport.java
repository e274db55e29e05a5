package io.github.firnid.spring;

import io.github.firnid.LeasedIds;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/** Puts the IDs among the properties of every entity manager factory, where {@link FirnIdGenerator} finds them. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass({BeforeExecutionGenerator.class, AbstractEntityManagerFactoryBean.class})
final class HibernateSupport {
    static final String IDS_PROPERTY = "io.github.firnid.ids";

    @Bean
    static BeanPostProcessor firnEntityManagerFactoryProcessor(ObjectProvider<LeasedIds> ids) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (bean instanceof AbstractEntityManagerFactoryBean factory) {
                    factory.getJpaPropertyMap().put(IDS_PROPERTY, ids.getObject());
                }
                return bean;
            }
        };
    }
}
