# Stands in for zookeeper:3.9 in compose-check.sh.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
COPY zookeeper.sh zkCli.sh /usr/local/bin/
ENV CLASSPATH=/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar
VOLUME /data /datalog
CMD ["zookeeper.sh"]
