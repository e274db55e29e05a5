#!/usr/bin/env bash
# Shows that the simulation can fail: takes one safeguard at a time out of the
# code, through a build overlay, and demands that a duplicate is found.
#
# Usage: scripts/mutants.sh [part of a safeguard's name]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/lib/common.sh

require_go
only=${1:-}
dir=$(mktemp -d -t firn-mutants.XXXXXX)
trap 'wait; rm -rf "$dir"' EXIT

# mutant NAME TESTS FILE OLD NEW replaces the text OLD with NEW in FILE, and
# runs each of the space-separated TESTS. Two run at a time.
running=0
mutant() {
	[[ $1 == *"$only"* ]] || return 0
	if ((running == 2)); then
		wait -n
		running=1
	fi
	check_mutant "$@" &
	running=$((running + 1))
}

check_mutant() {
	local name=$1 tests=$2 file=$3 old=$4 new=$5 source test output dir=$dir/$BASHPID
	mkdir "$dir"
	source=$(<"$file")
	[[ $source == *"$old"* ]] || die "$file no longer contains: $old"
	printf '%s\n' "${source//"$old"/"$new"}" >"$dir/mutant.go"
	# The tests on real stores are left out, as linking those takes most of the time.
	printf '{"Replace":{"%s":"%s","%s":"","%s":""}}' "$PWD/$file" "$dir/mutant.go" \
		"$PWD/coordinator/zookeeper_test.go" "$PWD/coordinator/example_test.go" >"$dir/overlay.json"
	go test -c -vet=off -ldflags=-s -overlay "$dir/overlay.json" -o "$dir/test" ./coordinator

	for test in $tests; do
		output=$("$dir/test" -test.run "^Test$test\$" -test.cpu 1 -sim.seeds 20000 -sim.only-repeats) || true
		[[ $output == *duplicate:* ]] || die "Test$test finds no duplicate without $name:"$'\n'"$output"
		printf '%-50s caught by %s %s\n' "without $name" "$test" "$(grep -om 1 'seed [0-9]*' <<<"$output" || true)"
	done
	rm -r "$dir"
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
	'snapshot.Parent != ' 'false && snapshot.Parent != '

fence=coordinator/internal/fence
mutant 'the incarnation' 'Simulation TrapOnlyANewNodeSeesTheFailover' $fence/state.go \
	'ok && known != value' 'ok && known != value && false'
mutant 'the grace' TrapNodeThatJoinedInTheLossComesLate $fence/lift.go \
	'w.wait.total < w.settings.Grace' 'false'
mutant "a newcomer's wait for a peer" 'TrapNodeJoinsJustBeforeTheFailover TrapNewNodeRacesTheWitnessOfASilentRestore' $fence/checkin.go \
	'return len(a.peers) == 0, nil' 'return true, nil'
mutant 'noticing a lost check-in' TrapNodeThatJoinedInTheLossComesLate $fence/notice.go \
	'behind := own.CheckIn < n.CheckIn' 'behind := false'
mutant 'the guard on a grant' Simulation $fence/permit.go \
	'return base.WithGuard(ctx, p.guard)' 'return ctx'
mutant "the holder's own key in a guard" TrapPeersRangeAfterASilentRestore $fence/permit.go \
	'w.ownKey, w.ownVersion,' 'w.ownKey, 0,'
mutant 'the check after a grant' TrapReplyOutlastsTheFence $fence/permit.go \
	'w.state.Generation != p.Generation' 'false'
mutant 'an end to grants after a silence' TrapGrantToAHolderOffTheRoll $fence/permit.go \
	'w.Clock.Elapsed() >= w.silentAfter' 'false'
mutant 'writing counters back' 'Simulation TrapOnlyANewNodeSeesTheFailover' $fence/reclaim.go \
	'all || w.notes.Unsure || m.CheckIn >= kept' 'false'
mutant 'writing workers back' TrapLostWorkerWasUsedAheadOfTheClock coordinator/reclaim.go \
	'entries, err := n.refill(ctx, claims)' 'n.nextWorker, claims = 0, nil; entries, err := n.refill(ctx, claims)'
mutant 'waiting for a holder that is reclaiming' TrapGraceEndsInTheMiddleOfAReclaim $fence/roll.go \
	'h.Reclaiming >= s.First' 'false'
mutant 'looking at the counters again' TrapDumpIsLoadedTableByTable $fence/reclaim.go \
	'marksPerRecheck = 50' 'marksPerRecheck = 0'
mutant 'reserving a lapsed lease of the roll' TrapLapsedLeaseIsRenewedInTheLoss coordinator/reclaim.go \
	'|| slices.Contains(unsigned, r.Holder)' ''
mutant 'dropping a lapsed lease' TrapLapsedLeaseWasTakenInTheLoss coordinator/reclaim.go \
	'|| h.ceilingMs <= n.storeClock.nowMs(n.clock)' ''
mutant 'dropping buffers' TrapBufferThatWasGrantedTwice $fence/watch.go \
	'w.settings.OnDrop != nil' 'false'
mutant "a counter's mark at each reservation" TrapCounterSetBackByHand $fence/counters.go \
	'tag.Next < m.Next' 'false'
mutant 'the marks since the last check-in' TrapRestoreToAfterTheLastCheckIn $fence/reclaim.go \
	'case tag.Next < m.Next:' 'case tag.Next < 0:'
mutant 'syncing the note' TrapPowerCutTakesTheEndOfTheNote $fence/note.go \
	'n.mustSync || sync' 'false'
mutant 'doubting a number that comes twice' TrapRestoreBetweenAWorkerAndItsSpare coordinator/claim.go \
	'entry.Worker >= least' 'entry.Worker >= min(least, 0)'
mutant 'dropping a lapsed lease from the journal' TrapLapsedLeaseIsResumedAfterAnotherHasSigned coordinator/reclaim.go \
	'n.generation < generation' 'false'
mutant "a strict counter's bound" TrapStrictValuesSinceTheLastSync $fence/reclaim.go \
	'restored.Next = m.Bound' ''
mutant 'doubting a note after a power cut' TrapWitnessForgetsInAPowerCut $fence/roll.go \
	'&& !t.unsure' ''
mutant 'waiting for every signature' 'Simulation TrapUnsignedHolderHasCounted' $fence/roll.go \
	'if !signed[id] {' 'if false {'
mutant 'doubt after an idle backup' TrapNobodyRanWhenTheBackupWasMade $fence/roll.go \
	's.NobodyRan && (t.lost.any() || len(s.Roll) == 0)' 'false'
mutant 'doubt after a long loss' TrapLongLossHidesMoreThanTheMargin $fence/roll.go \
	'> maxUnaidedLoss.Milliseconds()' '< 0'
mutant "reserving an unsigned holder's workers" TrapUnsignedHolderHasRenewed coordinator/reclaim.go \
	'max(r.ReservedUntilMs, n.beyondAnyLease(s.ReachMs))' 'r.ReservedUntilMs'
mutant "the counters' margin" TrapUnseenNodeHasCounted $fence/skip.go \
	'return max(missing, marginSteps*tag.Step)' 'return 0'
mutant 'the floor after a loss' TrapUnseenNodeHasUsedAFreeWorker $fence/lift.go \
	'max(s.FloorMs, floorMs)' 'min(s.FloorMs, floorMs)'
mutant 'workers that sit out' TrapUnseenNodeIsStillRunning coordinator/reclaim.go \
	'maxSittingOut = 8' 'maxSittingOut = 0'
mutant 'released workers that sit out' TrapUnseenNodeHasReusedReleasedWorkers coordinator/reclaim.go \
	'max(few, p.unused/2)' 'few'
mutant "doubting a forgotten cluster's journal" TrapJournalOfAForgottenCluster coordinator/journal.go \
	'n.config.ForgetCluster != old.Cluster.ID' 'true'

mutant "the mark in a loan's end" TrapLoanEndsAheadOfTheClock coordinator/loancall.go \
	'max(markMs, c.storeMs, r.FromMs)' 'c.storeMs'
mutant 'writing a loan back' TrapLoanIsLost coordinator/loancall.go \
	'[]fence.Claim{claim}' '[]fence.Claim{claim}[:0]'
mutant 'comparing records with loans' 'TrapLenderMeetsTheRecordFromBeforeItsLoan TrapOnlyTheLendersNoteKnowsOfTheLoan' coordinator/identity.go \
	'ok && lacksLoan(entry, loan)' 'ok && false'
mutant "reading the loans' records after an outage" TrapPeerLendsAfterTheLenderIsBack coordinator/watch.go \
	'len(l.notedLoans(id)) > 0' 'false'
mutant "a loan's reserve for an unsigned node" TrapLoanWasRenewedByANodeThatNeverSigns coordinator/loancall.go \
	'found.Missed = true' 'found.Missed, r.Generation = true, n.generation'
mutant "the end of a loan that has lapsed" TrapLapsedLoanIsRenewedAfterALoss coordinator/loancall.go \
	' && r.LentUntilMs > c.storeMs' ''
mutant "keeping a loan whose mark is beyond its record" TrapLoanEndsBeyondALostRenewal coordinator/loancall.go \
	'markMs > r.ReservedUntilMs' 'false'
mutant "the reserve of a loan that had just lapsed" TrapLateRenewalOfALoanIsLost coordinator/reclaim.go \
	'r.ReservedUntilMs+s.ReachMs' 'r.ReservedUntilMs'

for (( ; running > 0; running--)); do
	wait -n
done
