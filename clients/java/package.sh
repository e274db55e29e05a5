#!/usr/bin/env bash
# Builds the client's and the starter's jar, each with its POM, into OUT_DIR.
#
# Usage: clients/java/package.sh OUT_DIR VERSION    e.g. clients/java/package.sh dist v1.2.0
set -euo pipefail
if (($# != 2)); then
	echo "usage: $0 OUT_DIR VERSION" >&2
	exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
version=${2#v}
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/java/maven.sh
source maven.sh

# In a copy, so that nothing of an earlier build gets into the jars.
copy=$(mktemp -d -t firn-java.XXXXXX)
trap 'rm -r "$copy"' EXIT
tar --create --exclude target . | tar --extract --directory "$copy"
cd "$copy"
maven --quiet -Drevision="$version" -Dmaven.test.skip package

for module in core:firn-client spring-boot-starter:firn-spring-boot-starter; do
	built=${module%:*}/target name=${module#*:}-$version
	cp "$built/$name.jar" "$out/$name.jar"
	cp "$built/released.pom" "$out/$name.pom"
done
