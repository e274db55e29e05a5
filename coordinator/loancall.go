package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
)

const (
	// maxLoans bounds the loans in layouts with many workers, as each new one reads all records.
	maxLoans = 4096
	// racingLoans is more than can be made at the same moment by different nodes.
	racingLoans = 64
	// longestRenewalPause is far below a full lease, so that nearly all of that is left for an outage.
	longestRenewalPause = 30 * time.Second
	// abandonedAfter is the silence from which a loan counts against its name's share.
	abandonedAfter = 4 * longestRenewalPause
)

// loanCall is one try at an operation on a loan. It follows the same invariant as the node's own
// leases: a window is granted only by an acknowledged swap, which is in the note before it is answered.
type loanCall struct {
	*Node
	permit fence.Permit
	// nowMs is the node's clock, or the store's in its place if that is too far ahead.
	nowMs, storeMs int64
}

func (c loanCall) take(ctx context.Context, name string) (Loan, error) {
	if c.permit.FloorMs > c.nowMs {
		return Loan{}, unavailable(CodeClockRollback, "this node's clock is behind the time up to which the store lost writes; ask another")
	}
	snapshot, err := c.list(ctx)
	if err != nil {
		return Loan{}, err
	}
	workers := c.config.Layout.Workers()
	limit := min(workers*3/4, maxLoans)
	lent, abandoned := countLoans(snapshot, name, c.storeMs)
	full := unavailable(CodeNoWorker, "applications hold the %d worker IDs that they may, of %d; wait until one stops or its lease ends", limit, workers).with(remedy.ListWorkers)
	switch {
	case lent >= limit:
		return Loan{}, full
	case abandoned >= max(workers/8, 2):
		return Loan{}, unavailable(CodeNoWorker,
			"applications named %q have left %d workers reserved by not stopping cleanly, and get no more until those leases end; mend the cause", name, abandoned).with(remedy.ListWorkers)
	}
	p := surveyPool(snapshot, claimant{workers: workers, nowMs: c.nowMs, storeMs: c.storeMs})
	loan, err := c.takeFromPool(ctx, name, &p)
	if err != nil || lent+racingLoans < limit {
		return loan, err
	}
	if snapshot, err = c.list(ctx); err != nil {
		return Loan{}, err
	}
	if lent, _ = countLoans(snapshot, name, c.storeMs); lent > limit { // another node has lent one too
		_ = c.end(ctx, loan.Worker, loan.Token, loan.FloorMs) // or else it lapses
		return Loan{}, full
	}
	return loan, nil
}

// countLoans returns how many workers are reserved for applications, and how many of those the name has abandoned.
func countLoans(snapshot Snapshot, name string, storeMs int64) (lent, abandoned int64) {
	for _, entry := range snapshot.Entries {
		if r, _ := parseRecord(entry.Data); r.isLent() && r.ReservedUntilMs > storeMs {
			lent++
			if r.Holder == name && storeMs-max(r.RenewedAtMs, r.Serial) > abandonedAfter.Milliseconds() {
				abandoned++
			}
		}
	}
	return lent, abandoned
}

func (c loanCall) takeFromPool(ctx context.Context, name string, p *pool) (loan Loan, err error) {
	for range lostRacesAllowed {
		free, choice := p.choose(false)
		switch err = nil; choice {
		case chooseNothing:
			return Loan{}, unavailable(CodeNoWorker, "none of the %d worker IDs is free; wait until a holder stops or a lease ends", p.workers).with(remedy.ListWorkers)
		case chooseNew:
			free, err = c.create(ctx, record{Role: roleReleased}, func(data []byte) (Entry, error) {
				return c.store.Create(c.permit.Context(ctx), name, data, p.workers)
			})
		case chooseCandidate:
		}
		if err == nil {
			// The last term keeps a borrower whose clock is far behind from issuing IDs that look old.
			floorMs := max(free.floorMs(), c.permit.FloorMs, min(c.nowMs, c.storeMs)-c.config.MaxClockAhead.Milliseconds())
			loan, err = c.grant(ctx, free.Entry, record{
				Holder: name, Role: roleActive, Token: c.newToken(), TimestampMs: free.TimestampMs, ReservedUntilMs: floorMs,
				Serial: max(free.Serial+1, c.permit.Generation, c.storeMs), FromMs: floorMs,
			})
		}
		if errors.Is(err, ErrPoolFull) {
			p.unused = 0
		} else if !errors.Is(err, ErrConflict) {
			return loan, err
		}
	}
	return Loan{}, ErrConflict
}

// renew refuses a loan that has lapsed: another may have taken the worker, in a write that the store has lost.
func (c loanCall) renew(ctx context.Context, worker int64, token string) (Loan, error) {
	entry, r, err := c.find(ctx, worker)
	if err != nil {
		return Loan{}, err
	}
	if r.isLent() && r.Token == token && r.LentUntilMs > c.storeMs {
		return c.grant(ctx, entry, r)
	}
	if fenced := c.whyFenced(fence.NeedWorker); fenced != nil {
		return Loan{}, fenced // the node that last renewed it may yet write it back
	}
	return Loan{}, ErrStaleLoan
}

// grant writes the record with a ceiling that is no lower than before. Like a young node's, a loan
// starts short, so that an application which keeps crashing strands little.
func (c loanCall) grant(ctx context.Context, entry Entry, r record) (Loan, error) {
	length := c.config.leaseAtAge(duration(c.storeMs - r.Serial))
	fromMs := min(max(c.nowMs, c.storeMs), c.nowMs+maxStoreLeadMs)
	r.LentUntilMs = max(r.LentUntilMs, min(fromMs+length.Milliseconds(), latestTimeMs))
	r.ReservedUntilMs, r.RenewedAtMs = max(r.ReservedUntilMs, r.LentUntilMs), c.storeMs
	r.TimestampMs = max(r.TimestampMs, min(c.nowMs, c.storeMs))
	entry.Data = r.encode()
	if _, err := c.store.Swap(c.permit.Context(ctx), []Entry{entry}); err != nil {
		return Loan{}, err
	}
	if c.watch != nil {
		claim := fence.Claim{
			Worker: entry.Worker, Token: r.Token, Serial: r.Serial, Version: entry.Version + 1,
			FromMs: r.FromMs, UntilMs: r.LentUntilMs, Borrower: r.Holder,
		}
		if err := c.watch.ConfirmClaims(c.permit, []fence.Claim{claim}, 0); err != nil {
			return Loan{}, err
		}
	}
	c.lending.keys.Store(entry.Worker, entry.Key)
	return Loan{
		Worker: entry.Worker, Token: r.Token, FloorMs: r.FromMs, CeilingMs: r.LentUntilMs,
		RenewAfter: min(length/3, longestRenewalPause), Datacenter: c.config.Datacenter, Layout: c.config.Layout,
	}, nil
}

// end lowers the ceiling to the borrower's mark, but not below the store's clock, in case the mark is wrong.
func (c loanCall) end(ctx context.Context, worker int64, token string, markMs int64) error {
	entry, r, err := c.find(ctx, worker)
	switch {
	case err != nil:
		return err
	case r.LentUntilMs == 0 || r.Token != token:
		return ErrStaleLoan
	case r.Role == roleReleased:
		return nil
	case markMs > r.ReservedUntilMs: // the store has lost a renewal, and a fence makes up for that only on a held record
		return nil
	}
	r.Role, r.ReservedUntilMs = roleReleased, min(max(markMs, c.storeMs, r.FromMs), r.ReservedUntilMs)
	entry.Data = r.encode()
	_, err = c.store.Swap(c.permit.Context(ctx), []Entry{entry})
	return err
}

// find returns a worker's record, which is zero if there is none of firn's.
func (c loanCall) find(ctx context.Context, worker int64) (Entry, record, error) {
	var snapshot Snapshot
	var err error
	if key, known := c.lending.keys.Load(worker); known {
		snapshot, err = c.look(ctx, func() (Snapshot, error) { return c.store.Read(ctx, []string{key.(string)}) })
	}
	if err == nil && len(snapshot.Entries) == 0 {
		snapshot, err = c.list(ctx)
	}
	i := slices.IndexFunc(snapshot.Entries, func(e Entry) bool { return e.Worker == worker })
	if i < 0 {
		return Entry{}, record{}, err
	}
	r, _ := parseRecord(snapshot.Entries[i].Data)
	return snapshot.Entries[i], r, nil
}

func (c loanCall) list(ctx context.Context) (Snapshot, error) {
	snapshot, err := c.look(ctx, func() (Snapshot, error) { return c.store.List(ctx, "") })
	for _, entry := range snapshot.Entries {
		c.lending.keys.Store(entry.Worker, entry.Key)
	}
	return snapshot, err
}

// lacksLoan reports whether a record is from before a loan's take or its last renewal. One that was
// released or taken by another since is not.
func lacksLoan(entry Entry, c fence.Claim) bool {
	r, author := parseRecord(entry.Data)
	if r.heldWith(c.Token) {
		return author == byFirn && r.LentUntilMs < c.UntilMs
	}
	return author == byFirn && r.precedes(c, entry.Version)
}

// writeLoanBack makes a record say at least what the note does of a loan. It leaves the record's
// Generation alone: another node may have renewed the loan since, and may never sign.
func (n *Node) writeLoanBack(ctx context.Context, c fence.Claim, entry Entry, found *fence.Reclaimed) error {
	if !lacksLoan(entry, c) {
		return nil
	}
	r, _ := parseRecord(entry.Data)
	if !r.heldWith(c.Token) {
		r = record{
			Holder: c.Borrower, Role: roleActive, Token: c.Token, Serial: c.Serial, FromMs: c.FromMs,
			TimestampMs: r.TimestampMs, ReservedUntilMs: r.ReservedUntilMs,
		}
	}
	found.Missed = true
	r.LentUntilMs, r.ReservedUntilMs = c.UntilMs, max(r.ReservedUntilMs, c.UntilMs)
	entry.Data = r.encode()
	_, err := n.store.Swap(ctx, []Entry{entry})
	return err
}
