#!/usr/bin/env bash
# Puts real firn processes and a real three-server ZooKeeper on loopback under
# load and faults, and checks every ID for duplicates. Installs ZooKeeper if it
# is missing. Clock steps reach only those processes, never the machine.
#
# Usage: scripts/chaos.sh [--duration 10m] [--seed N] [--verbose]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

require_go
require_packages zookeeper

# `go run` would keep SIGTERM from the program, which has servers to clean up.
program=${XDG_CACHE_HOME:-$HOME/.cache}/firn-harness/chaos
go build -buildvcs=false -o "$program" ./cmd/firn/internal/chaos
exec "$program" "$@"
