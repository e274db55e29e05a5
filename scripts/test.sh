#!/usr/bin/env bash
# Runs every test, against real servers that the tests start on loopback, and
# with the race detector where the product runs in the test's own process.
# Then runs the clients' tests. Installs the packages that are missing first.
#
# Usage: scripts/test.sh [go test flags]    e.g. scripts/test.sh -run Rollback -v
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

# A package that brings no command of its own name also needs a line in
# evidence_of, in lib/common.sh.
packages=(
	gcc libc6-dev # the race detector links through cgo
	zookeeper mariadb-server postgresql redis-server
	pgbouncer redis-sentinel
	rsync sqlite3 libfaketime # for backups, and to step a database's clock
	nginx-light
	curl openssl # as in the guides
	chromium   # runs the status page
	prometheus # its promtool checks the alert rules
)

require_go
require_packages "${packages[@]}"

# A missing server fails its tests instead of skipping them. Go's test cache
# cannot see a server change, hence -count=1.
export FIRN_TEST_REQUIRE_SERVERS=1 CGO_ENABLED=1

# These two run dozens of firn processes and servers, and would starve beside
# other tests. The firn that they build has no race detector, so they need none.
process_tests='/scripts/internal/(e2e|chaos)$'
all=$(go list ./...)
mapfile -t in_process < <(grep -Ev "$process_tests" <<<"$all")
mapfile -t with_processes < <(grep -E "$process_tests" <<<"$all")
status=0
go test -race -count=1 -timeout 15m "${in_process[@]}" "$@" || status=$?
# A build with the race detector leaves out the direct socket, whose system calls it cannot follow.
go test -count=1 ./server/internal/listen "$@" || status=$?

# The clients' tests get the processor time that those leave while they wait. Flags are for go test,
# so with any the other languages are left out.
test_clients() {
	local test_client failed=0
	export FIRN_BINARY=$dir/firn
	go build -o "$FIRN_BINARY" ./cmd/firn || return
	for test_client in clients/*/test.sh; do
		nice -n 5 "$test_client" || failed=$?
	done
	return "$failed"
}
dir=$(mktemp -d -t firn-test.XXXXXX)
trap 'rm -rf "$dir"' EXIT
{ (($# > 0)) || test_clients; } >"$dir/clients.log" 2>&1 &
clients=$!
go test -p 1 -parallel 4 -count=1 -timeout 20m "${with_processes[@]}" "$@" || status=$?
wait "$clients" || status=$?
cat "$dir/clients.log"
exit "$status"
