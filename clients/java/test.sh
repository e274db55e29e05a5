#!/usr/bin/env bash
# Runs the Java tests, against the firn at $FIRN_BINARY or else one that it builds.
#
# Usage: clients/java/test.sh [Maven flags]    e.g. clients/java/test.sh -pl core -Dtest=CasesTest
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/java/maven.sh
source maven.sh

require_firn
maven --threads 2 --activate-profiles checks test "$@"
