package io.github.firnid.spring;

import io.github.firnid.LeasedIds;
import java.util.EnumSet;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.id.IdentifierGenerationException;

/** The generator behind {@link FirnId}. It is public only so that Hibernate can make it. */
public final class FirnIdGenerator implements BeforeExecutionGenerator {
    private static final long serialVersionUID = 1;

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object current, EventType event) {
        if (!(session.getFactory().getProperties().get(HibernateSupport.IDS_PROPERTY) instanceof LeasedIds ids)) {
            throw new IdentifierGenerationException("@FirnId needs the property firn.urls, which is not set");
        }
        Class<?> type = session.getEntityPersister(null, entity).getIdentifierType().getReturnedClass();
        if (type == Long.class) {
            return ids.next();
        }
        if (type == String.class) {
            return Long.toString(ids.next());
        }
        throw new IdentifierGenerationException("@FirnId needs a Long, long or String, not " + type.getName());
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EnumSet.of(EventType.INSERT);
    }
}
