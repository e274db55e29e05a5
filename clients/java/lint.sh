#!/usr/bin/env bash
# Runs Checkstyle, and javac with every warning as an error, on all the Java code.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/java/maven.sh
source maven.sh

# Maven would not compile again what an install has built without these warnings.
find . -type d -name target -prune -exec rm -r {} +
maven --quiet --activate-profiles checks --non-recursive checkstyle:check
maven --threads 2 --activate-profiles checks test-compile # --quiet would hide the warnings
