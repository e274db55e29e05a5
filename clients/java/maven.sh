# shellcheck shell=bash
# What lint.sh, test.sh and package.sh share. They source it from this folder.

# shellcheck source=scripts/lib/common.sh
source ../../scripts/lib/common.sh

command -v javac >/dev/null || require_packages default-jdk-headless
command -v mvn >/dev/null || require_packages maven

# A build is too short to gain from the optimising compiler.
maven() {
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" mvn --batch-mode --no-transfer-progress "$@"
}
