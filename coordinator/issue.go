package coordinator

import (
	"cmp"
	"errors"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	// strideMs is how far ahead of the clock the generator's windows, and the journal's marks, are
	// kept. A process that was killed waits out that much when it resumes.
	strideMs = 100
	// startPatience is how long a starting node holds requests for the store's first answer, which
	// may overrule the journal.
	startPatience = 300 * time.Millisecond
	// heartbeatPoll is how often a request that waits for a heartbeat looks again.
	heartbeatPoll = 2 * time.Millisecond
)

// resolveStall is the generator's OnStall. It never calls the store.
func (n *Node) resolveStall(cause error) (time.Duration, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.halted != nil:
		return 0, n.halted
	case n.contact.finished == 0 && n.clock.Elapsed() < n.contact.startedAt+startPatience:
		return heartbeatPoll, n.whyNoWorker()
	case errors.Is(cause, snowflake.ErrClockBehind):
		return n.meetRollback()
	}
	return n.extendWindows()
}

// extendWindows lets the generator go on for another stride.
//
// What it grants lies below an acknowledged ceiling, and is in the journal first. Since a clock
// that jumps ahead runs out of its stride at once, this is also where that is caught.
func (n *Node) extendWindows() (time.Duration, error) {
	nowMs, latestMs := n.generator.Times()
	if n.clockAhead(nowMs) {
		return n.awaitHeartbeat(unavailable(CodeClockAhead,
			"this node's clock is more than %s ahead of the store's; correct the clock, or raise that limit",
			n.config.MaxClockAhead).with(remedy.RaiseMaxClockAhead))
	}
	active := n.holdings(stateActive)
	if len(active) == 0 {
		return n.awaitHeartbeat(n.whyNoWorker())
	}
	atMs := max(nowMs, latestMs)
	ceilingMs := int64(0)
	for _, h := range active {
		ceilingMs = max(ceilingMs, h.ceilingMs)
	}
	if ceilingMs == 0 { // a take has landed, and its reply was lost
		return n.awaitHeartbeat(cmp.Or(n.whyFenced(fence.NeedRenewal), n.starting()))
	}
	if ceilingMs < n.tickEndMs(atMs) {
		return n.awaitHeartbeat(cmp.Or(n.whyFenced(fence.NeedRenewal), unavailable(CodeLeaseExpired,
			"the lease ended at %s and has not been renewed; restore %s", formatTime(ceilingMs), n.store.Address())))
	}

	n.generator.Remind(atMs)
	for _, h := range active {
		h.grantedMs = max(h.grantedMs, min(n.tickEndMs(atMs+strideMs), h.ceilingMs))
		h.timestampMs = max(h.timestampMs, atMs)
	}
	if err := n.saveJournal(); err != nil {
		return 0, unavailable(CodeStoreUnavailable, "%v; mend the disk of the data folder", err).with(remedy.CheckDataDir)
	}
	for _, h := range active {
		if err := n.generator.Grant(h.worker, h.markMs, h.grantedMs); err != nil {
			return 0, unavailable(CodeNoWorker, "%v", err)
		}
	}
	n.contact.awaited = 0
	return 0, nil
}

// awaitHeartbeat gives the store one chance to mend a stall: callers wait for a heartbeat that
// began after it. From then on they are refused at once, and add no load to the store.
func (n *Node) awaitHeartbeat(refusal *UnavailableError) (time.Duration, error) {
	if n.contact.awaited == 0 {
		n.contact.awaited = n.contact.begun + 1
		n.wake()
	}
	if n.contact.connected && n.contact.finished < n.contact.awaited {
		return heartbeatPoll, refusal
	}
	return 0, refusal
}

func (n *Node) starting() *UnavailableError {
	return unavailable(CodeStarting, "the node is claiming a worker from %s", n.store.Address())
}

func (n *Node) whyNoWorker() *UnavailableError {
	permit, err := n.permit(fence.NeedWorker)
	fenced, early := n.whyFenced(fence.NeedWorker), permit.FloorMs > n.clock.UnixMilli()
	switch {
	case n.contact.finished == 0, n.contact.connected && fenced == nil && !early && (err != nil || !n.pool.tried):
		return n.starting()
	case !n.contact.connected:
		return unavailable(CodeStoreUnavailable, "the node has no worker and cannot claim one: %v; check %s",
			n.contact.lastError, n.store.Address())
	case fenced != nil:
		return fenced
	case early:
		return unavailable(CodeClockRollback, "the clock is behind the time up to which the store lost writes; correct it, or wait until %s",
			formatTime(permit.FloorMs))
	case n.pool.overShare:
		return unavailable(CodeNoWorker,
			"the name %s has left an eighth of the pool reserved, by crashes or rollbacks, and gets no further worker until those leases end; mend the cause, and keep the data folder across restarts",
			n.config.Name).with(remedy.CheckDataDir)
	case n.config.WorkerID != nil:
		return unavailable(CodeNoWorker, "worker %d is held by another process; waiting until that stops or its lease ends",
			*n.config.WorkerID)
	}
	return unavailable(CodeNoWorker,
		"none of the %d worker IDs is free; waiting until a node stops or a lease ends",
		n.config.Layout.Workers()).with(remedy.ListWorkers)
}

// refusal returns why a request would fail or be held up just now, having mended what a request would.
func (n *Node) refusal() *UnavailableError {
	// A rollback and then a window may each need a turn; more turns mean that the clock moved on.
	for range 4 {
		cause := n.generator.Probe()
		if cause == nil {
			return nil
		}
		if !errors.Is(cause, snowflake.ErrClockBehind) && !errors.Is(cause, snowflake.ErrNoWindow) {
			return explain(cause)
		}
		if _, err := n.resolveStall(cause); err != nil {
			return explain(err)
		}
	}
	return nil
}

// clockAhead judges the very reading that the caller goes on to use: the clock may step between two.
func (n *Node) clockAhead(nowMs int64) bool {
	return n.storeClock.ahead(n.clock, nowMs, n.config.MaxClockAhead.Milliseconds())
}

// graceMs is the most by which a mark is ahead of a clock that has not rolled back.
func (n *Node) graceMs() int64 { return strideMs + n.config.Layout.Unit().Milliseconds() }

func (n *Node) tickEndMs(unixMs int64) int64 {
	unitMs := n.config.Layout.Unit().Milliseconds()
	return unixMs - (unixMs-n.config.Layout.Epoch().UnixMilli())%unitMs + unitMs
}
