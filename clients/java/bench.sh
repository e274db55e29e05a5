#!/usr/bin/env bash
# Measures the client beside CosId with JMH, in about five minutes.
#
# Usage: clients/java/bench.sh [JMH flags]    e.g. clients/java/bench.sh -prof gc OneThread.idFirn
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/java/maven.sh
source maven.sh

require_firn
rm -rf benchmarks/target # lint.sh compiles it without JMH's annotation processor
maven --quiet --activate-profiles bench --projects benchmarks --also-make test-compile dependency:build-classpath
java -cp "benchmarks/target/classes:$(<benchmarks/target/classpath)" org.openjdk.jmh.Main "$@"
