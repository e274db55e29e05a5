#!/usr/bin/env bash
# Runs the Java tests, against the firn at $FIRN_BINARY or else one that it builds.
#
# Usage: clients/java/test.sh [Maven flags]    e.g. clients/java/test.sh -pl core -Dtest=CasesTest
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/java/maven.sh
source maven.sh

if [[ -z ${FIRN_BINARY:-} ]]; then
	require_go
	build=$(mktemp -d -t firn-java.XXXXXX)
	trap 'rm -r "$build"' EXIT
	export FIRN_BINARY=$build/firn
	go -C ../.. build -o "$FIRN_BINARY" ./cmd/firn
fi

maven --threads 2 --activate-profiles checks test "$@"
