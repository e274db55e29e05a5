package io.github.firnid.shop;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import io.github.firnid.spring.FirnId;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;

/** An application that has nothing of firn but the annotation. */
@SpringBootApplication
@EnableJpaRepositories(considerNestedRepositories = true)
class Shop {
    @Entity(name = "customer")
    static class Customer {
        @Id @FirnId
        Long id;
    }

    @Entity(name = "coupon")
    static class Coupon {
        @Id @FirnId
        String id;
    }

    @Entity(name = "shelf")
    static class Shelf {
        @Id @FirnId
        long id;
    }

    @Entity(name = "too_narrow")
    static class TooNarrow {
        @Id @FirnId
        Integer id;
    }

    interface Customers extends JpaRepository<Customer, Long> {
    }

    static class Purchase {
        @TableId(type = IdType.ASSIGN_ID)
        Long id;
    }

    @Mapper
    interface Purchases extends BaseMapper<Purchase> {
    }
}
