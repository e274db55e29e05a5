package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

// The errors of loans, beside [*UnavailableError].
var (
	// ErrStaleLoan means that the worker is not, or no longer, lent with the token. Its borrower must stop using it.
	ErrStaleLoan = errors.New("the worker is not leased with this token; stop using it, and take a new lease")
	// ErrBadName is wrapped for a borrower's name that no record can hold.
	ErrBadName = errors.New("invalid name")
)

// Loan is the lease of a worker to an application, which issues IDs by itself. It may use the ticks
// that lie wholly inside [FloorMs, CeilingMs), in Unix ms. All of a loan's state is in the worker's
// record, so any node of the cluster can renew or end it.
type Loan struct {
	Worker             int64
	Token              string
	FloorMs, CeilingMs int64
	// RenewAfter is how long the borrower should wait before it renews.
	RenewAfter time.Duration
	Datacenter int64
	Layout     snowflake.Layout
}

// lending is what a node keeps to make loans quick. None of it bears on uniqueness.
type lending struct {
	// turn lets one request at a time pick from the pool, as all would pick the same record.
	turn chan struct{}
	keys sync.Map // of records, by worker
}

// Lend takes a worker for an application. The name is a label of 1 to 200 bytes of UTF-8. After an
// error a worker may stay reserved, for the few seconds of a new loan.
func (n *Node) Lend(ctx context.Context, name string) (Loan, error) {
	switch {
	case name == "" || len(name) > maxNameBytes || !utf8.ValidString(name):
		return Loan{}, fmt.Errorf("%w %.40q: want 1 to %d bytes of UTF-8", ErrBadName, name, maxNameBytes)
	case n.config.WorkerID != nil:
		return Loan{}, fmt.Errorf("%w: this node has a fixed worker ID, so it cannot know which others are free", errors.ErrUnsupported)
	}
	select {
	case n.lending.turn <- struct{}{}:
		defer func() { <-n.lending.turn }()
	case <-time.After(listTimeout):
		return Loan{}, unavailable(CodeOverloaded, "too many applications are waiting for a worker; try again")
	case <-ctx.Done():
		return Loan{}, context.Cause(ctx)
	}
	return n.loanCall(ctx, fence.NeedWorker, func(call loanCall) (Loan, error) { return call.take(ctx, name) })
}

// RenewLoan moves a loan's ceiling on. An error grants nothing, and the call may be repeated.
func (n *Node) RenewLoan(ctx context.Context, worker int64, token string) (Loan, error) {
	return n.loanCall(ctx, fence.NeedRenewal, func(call loanCall) (Loan, error) { return call.renew(ctx, worker, token) })
}

// EndLoan gives a worker back. The borrower has used no time from markMs on, and must issue nothing
// more whatever the outcome, since the write may land late. The call may be repeated.
func (n *Node) EndLoan(ctx context.Context, worker int64, token string, markMs int64) error {
	_, err := n.loanCall(ctx, fence.NeedWrite, func(call loanCall) (Loan, error) { return Loan{}, call.end(ctx, worker, token, markMs) })
	return err
}

// loanCall runs one operation, again if it meets another's write, and words its error.
func (n *Node) loanCall(ctx context.Context, need fence.Need, operate func(loanCall) (Loan, error)) (loan Loan, err error) {
	for range 1 + conflictRetries {
		var call loanCall
		if call, err = n.beginLoanCall(ctx, need); err == nil {
			loan, err = operate(call)
		}
		if err = n.guardFailed(err); !errors.Is(err, ErrConflict) && !errors.Is(err, errBehind) {
			break
		}
	}
	_, worded := errors.AsType[*UnavailableError](err)
	fenced, isFenced := errors.AsType[*fence.FencedError](err)
	switch {
	case err == nil || worded || errors.Is(err, ErrStaleLoan):
		return loan, err
	case isFenced:
		return Loan{}, unavailable(CodeStoreFenced, "%s", fenced.Message)
	case errors.Is(err, ErrConflict):
		return Loan{}, unavailable(CodeOverloaded, "other nodes kept changing the same records; try again")
	}
	return Loan{}, unavailable(CodeStoreUnavailable, "the store has not confirmed the lease; try again, or ask another node")
}

// beginLoanCall reads the store's clock after it has the permit. So that reading is later than any
// take that the store has forgotten, and the reads that follow are current.
func (n *Node) beginLoanCall(ctx context.Context, need fence.Need) (call loanCall, err error) {
	call.Node = n
	if n.watch != nil {
		if call.permit, err = n.watch.AwaitPermit(ctx, need); err != nil {
			return call, err
		}
	}
	n.locked(func() {
		if n.halted != nil {
			err = n.halted
		} else if !n.joined || !n.storeClock.known {
			err = n.starting()
		}
	})
	if err == nil {
		call.storeMs, err = n.store.Now(ctx)
	}
	n.locked(func() {
		if call.nowMs = n.clock.UnixMilli(); n.clockAhead(call.nowMs) {
			call.nowMs = n.storeClock.nowMs(n.clock)
		}
	})
	return call, err
}
