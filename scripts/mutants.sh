#!/usr/bin/env bash
# Shows that the simulation can fail: takes one safeguard at a time out of the
# code, through a build overlay, and demands that a duplicate ID is found.
#
# Usage: scripts/mutants.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

require_go
dir=$(mktemp -d -t firn-mutants.XXXXXX)
trap 'rm -rf "$dir"' EXIT

# mutant NAME TESTS FILE OLD NEW replaces the text OLD with NEW in FILE, and
# runs each of the space-separated TESTS.
mutant() {
	local name=$1 tests=$2 file=$3 old=$4 new=$5 source test output
	source=$(<"$file")
	[[ $source == *"$old"* ]] || die "$file no longer contains: $old"
	printf '%s\n' "${source//"$old"/"$new"}" >"$dir/mutant.go"
	printf '{"Replace":{"%s":"%s"}}' "$PWD/$file" "$dir/mutant.go" >"$dir/overlay.json"
	go test -c -vet=off -overlay "$dir/overlay.json" -o "$dir/test" ./coordinator

	for test in $tests; do
		output=$("$dir/test" -test.run "^Test$test\$" -test.cpu 1 -sim.seeds 20000) || true
		[[ $output == *duplicate:* ]] || die "Test$test finds no duplicate without $name:"$'\n'"$output"
		printf '%-42s caught by %s %s\n' "without $name" "$test" "$(grep -om 1 'seed [0-9]*' <<<"$output" || true)"
	done
}

mutant 'the ceiling check' Simulation coordinator/issue.go \
	'h.ceilingMs' 'latestTimeMs+h.ceilingMs'
mutant 'the mark' Simulation coordinator/holding.go \
	'h.markMs, h.timestampMs = markMs, max(h.timestampMs, min(latestMs, markMs))' '_ = latestMs'
mutant 'the version check' Simulation coordinator/heartbeat.go \
	'Version: h.version' 'Version: -1'
mutant "the journal's trust rule" 'Simulation TrapOtherSettingsWhileTheStoreIsDown' coordinator/journal.go \
	'return here.Stamp != "" &&' 'return true || here.Stamp != "" &&'
mutant 'the mark in a release' TrapReleaseAfterAnIdleResume coordinator/release.go \
	'n.recordOf(h, roleReleased, h.markMs)' 'n.recordOf(&holding{}, roleReleased, n.clock.UnixMilli())'
mutant 'whole ticks' TrapBoundInsideACoarseTick pkg/snowflake/cursor.go \
	'w.markMs = endMs' 'w.markMs = startMs'
mutant 'a mark per worker' TrapOneMarkForAllWorkers coordinator/journal.go \
	'TimestampMs: h.timestampMs, MarkMs: max(h.markMs, h.grantedMs)' 'MarkMs: n.tickEndMs(n.clock.UnixMilli())'
mutant "a retired worker's past" TrapRetiredWorkerAsASpare coordinator/holding.go \
	'h.state, h.retired = stateSpare, true' 'h.state, h.retired, h.markMs, h.timestampMs = stateSpare, true, 0, 0'
mutant 'unjournaling before a release' TrapReleaseLandsLate coordinator/journal.go \
	'n.holdings(stateActive, stateSpare)' 'n.held'
mutant 'a ceiling that never falls' TrapShorterLeaseLowersTheCeiling coordinator/heartbeat.go \
	'max(ceilingMs, h.ceilingMs, h.reservedUntilMs)' 'ceilingMs'
mutant "the parent's identity" TrapParentDeletedUnderALiveNode coordinator/identity.go \
	'snapshot.Parent != m.cluster.Parent' 'false'
