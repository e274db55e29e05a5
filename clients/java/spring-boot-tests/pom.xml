<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.firn-id</groupId>
    <artifactId>firn-parent</artifactId>
    <version>${revision}</version>
  </parent>
  <artifactId>firn-spring-boot-tests</artifactId>
  <packaging>pom</packaging>

  <!-- Both build and test the application in src, on the one build of the starter. -->
  <modules>
    <module>boot3</module>
    <module>boot4</module>
  </modules>

  <build>
    <sourceDirectory>../src/main/java</sourceDirectory>
    <testSourceDirectory>../src/test/java</testSourceDirectory>
  </build>
</project>
