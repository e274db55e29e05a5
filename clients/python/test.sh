#!/usr/bin/env bash
# Tests the Python client against the firn at $FIRN_BINARY, or else one that it builds.
#
# Usage: test.sh [pytest flags]
set -euo pipefail
[[ -z ${FIRN_BINARY:-} ]] || FIRN_BINARY=$(realpath "$FIRN_BINARY")
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=clients/python/tools.sh
source tools.sh
require_packages openssl

if [[ -z ${FIRN_BINARY:-} ]]; then
	require_go
	dir=$(mktemp -d -t firn-python.XXXXXX)
	trap 'rm -rf "$dir"' EXIT
	export FIRN_BINARY=$dir/firn
	go -C ../.. build -o "$FIRN_BINARY" ./cmd/firn
fi
pytest --quiet "$@"
