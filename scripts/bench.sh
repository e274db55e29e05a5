#!/usr/bin/env bash
# Measures firn against its targets and its peers on loopback, and prints a
# Markdown table. Installs wrk and the stores if they are missing. Needs
# two cores with nothing else to do; docs/reference/performance.md gives the method.
#
# Usage: scripts/bench.sh [--sections id,batch,...] [--rounds 12] [--seconds 1] [--chart FILE.svg] [--doc FILE.md]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/lib/common.sh
source "$root/scripts/lib/common.sh"

require_go
require_packages mariadb-server postgresql redis-server wrk zookeeper

# `go run` would keep SIGTERM from the program, which has servers to clean up.
program=${XDG_CACHE_HOME:-$HOME/.cache}/firn-harness/bench
go -C "$root/scripts/bench" build -buildvcs=false -o "$program" .
exec "$program" --repo "$root" "$@"
