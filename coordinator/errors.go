package coordinator

import (
	"errors"
	"fmt"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/snowflake"
)

// Code is the stable name of a reason for which a node cannot issue.
type Code string

// The reasons for which a node cannot issue.
const (
	CodeStarting         Code = errcode.Starting
	CodeStopping         Code = errcode.Stopping
	CodeClockRollback    Code = errcode.ClockRollback
	CodeClockAhead       Code = errcode.ClockAhead
	CodeLeaseExpired     Code = errcode.LeaseExpired
	CodeNoWorker         Code = errcode.NoWorker
	CodeClusterLost      Code = errcode.ClusterLost
	CodeTimeExhausted    Code = errcode.TimeExhausted
	CodeStoreUnavailable Code = errcode.StoreUnavailable
	CodeStoreFenced      Code = errcode.StoreFenced
	CodeOverloaded       Code = errcode.Overloaded
)

// UnavailableError is the error of a Node that cannot issue just now.
type UnavailableError struct {
	Code       Code
	Message    string        // the cause and the fix, in one line
	RetryAfter time.Duration // when it is worth asking again

	remedy error
}

func (e *UnavailableError) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the error's [remedy.Remedy], or nil.
func (e *UnavailableError) Unwrap() error { return e.remedy }

// unavailable keeps the remedy of an error among the arguments, but not the error itself.
func unavailable(code Code, format string, args ...any) *UnavailableError {
	e := &UnavailableError{Code: code, Message: fmt.Sprintf(format, args...), RetryAfter: time.Second}
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			e.remedy = remedy.Of(cause)
		}
	}
	return e
}

func (e *UnavailableError) with(action remedy.Action, args ...any) *UnavailableError {
	e.remedy = remedy.New(action, args...)
	return e
}

// explain gives the generator's own errors a code and a fix.
func explain(err error) *UnavailableError {
	if known, ok := errors.AsType[*UnavailableError](err); ok {
		return known
	}
	switch {
	case errors.Is(err, snowflake.ErrTimeExhausted):
		return unavailable(CodeTimeExhausted, "%v; check the clock, or start a new cluster with a later epoch", err).with(remedy.ChangeEpoch)
	case errors.Is(err, snowflake.ErrBeforeEpoch), errors.Is(err, snowflake.ErrClockBehind):
		return unavailable(CodeClockRollback, "%v; check the clock and the epoch", err).with(remedy.ChangeEpoch)
	case errors.Is(err, snowflake.ErrNoWindow):
		return unavailable(CodeNoWorker, "%v; try again", err)
	}
	return unavailable(CodeOverloaded, "%v; ask for fewer at a time, or issue from more workers", err).with(remedy.RaiseWorkers)
}
