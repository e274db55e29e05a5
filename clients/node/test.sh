#!/usr/bin/env bash
# Tests the Node client against the firn at $FIRN_BINARY, or else one that it builds.
#
# Usage: test.sh [node --test flags]
set -euo pipefail
[[ -z ${FIRN_BINARY:-} ]] || FIRN_BINARY=$(realpath "$FIRN_BINARY")
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/node/tools.sh
source tools.sh
require_packages openssl

if [[ -z ${FIRN_BINARY:-} ]]; then
	require_go
	dir=$(mktemp -d -t firn-node.XXXXXX)
	trap 'rm -rf "$dir"' EXIT
	export FIRN_BINARY=$dir/firn
	go -C ../.. build -o "$FIRN_BINARY" ./cmd/firn
fi
rm -rf build
tsc --noCheck --noResolve --declaration false # lint.sh checks the types
timeout --foreground 600 node --test --test-concurrency=3 --test-reporter=spec "$@" build/test/*.test.js
