# shellcheck shell=bash
# What the scripts in this folder share. They source it from here.

# shellcheck source=scripts/lib/common.sh
source ../../scripts/lib/common.sh

command -v javac >/dev/null || require_packages default-jdk-headless
command -v mvn >/dev/null || require_packages maven

# A build is too short to gain from the optimising compiler.
maven() {
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" mvn --batch-mode --no-transfer-progress "$@"
}

# require_firn builds a firn for the length of the script, unless FIRN_BINARY names one.
require_firn() {
	if [[ -z ${FIRN_BINARY:-} ]]; then
		require_go
		build=$(mktemp -d -t firn-java.XXXXXX)
		trap 'rm -r "$build"' EXIT
		export FIRN_BINARY=$build/firn
		go -C ../.. build -o "$FIRN_BINARY" ./cmd/firn
	fi
}
