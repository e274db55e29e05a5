# Stands in for golang:1.26 in compose-check.sh. It carries firn's dependencies
# as a module proxy in a folder, so that "go mod download" needs no network.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
COPY goroot /usr/local/go
COPY modules /modules
ENV PATH=/usr/local/go/bin:/usr/bin:/bin GOPROXY=file:///modules GOSUMDB=off GOTOOLCHAIN=local
