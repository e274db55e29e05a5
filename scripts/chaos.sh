#!/usr/bin/env bash
# Puts real firn processes and a real three-server ZooKeeper on loopback under
# load and faults, and checks every ID for duplicates. Clock steps reach only
# those processes, never the machine. With --failovers, it instead promotes N
# replicas of PostgreSQL, MariaDB and Redis, restores backups in between, and
# checks counters and codes too. Installs the servers that are missing.
#
# Usage: scripts/chaos.sh [--duration 10m | --failovers N] [--seed N] [--verbose]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

require_go
if [[ $* == *-failovers* ]]; then
	require_packages mariadb-server postgresql redis-server rsync
else
	require_packages zookeeper
fi

# `go run` would keep SIGTERM from the program, which has servers to clean up.
program=${XDG_CACHE_HOME:-$HOME/.cache}/firn-harness/chaos
go build -buildvcs=false -o "$program" ./scripts/internal/chaos
exec "$program" "$@"
