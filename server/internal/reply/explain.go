package reply

import (
	"errors"
	"maps"
	"net"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// ErrTooManyWaiting refuses a request that would have to wait for the store, and finds no place to.
var ErrTooManyWaiting = Errorf(errcode.Overloaded, "too many requests are waiting for the store; try again")

// plainErrors are the libraries' errors whose text a client may read.
var plainErrors = []struct {
	err  error
	code string
}{
	{once.ErrInvalid, errcode.BadRequest},
	{segment.ErrInvalid, errcode.BadRequest},
	{segment.ErrUnknownTag, errcode.UnknownTag},
	{segment.ErrExhausted, errcode.CounterExhausted},
	{segment.ErrMovedBack, errcode.CounterMovedBack},
	{serial.ErrRetired, errcode.TagRetired},
	{serial.ErrRefReused, errcode.RefReused},
	{shortcode.ErrInvalid, errcode.BadRequest},
	{shortcode.ErrWrongKind, errcode.WrongKind},
	{shortcode.ErrUnknownSpace, errcode.UnknownSpace},
	{shortcode.ErrUnknownCode, errcode.UnknownCode},
	{shortcode.ErrExhausted, errcode.SpaceExhausted},
	{shortcode.ErrExpired, errcode.CodeExpired},
	{shortcode.ErrRevoked, errcode.CodeRevoked},
	{shortcode.ErrRedeemed, errcode.CodeRedeemed},
	{shortcode.ErrNameTaken, errcode.NameTaken},
	{errors.ErrUnsupported, errcode.NotSupported},
}

// Known returns what a client may see of an error, or nil if it is none that firn's packages define.
func Known(err error) *Error {
	if answer, ok := errors.AsType[*Error](err); ok {
		return answer
	}
	// The coordinator's code is the true cause, such as a fence, also where it is wrapped as an outage.
	if down, ok := errors.AsType[*coordinator.UnavailableError](err); ok {
		return &Error{string(down.Code), down.Message, down.RetryAfter}
	}
	for _, outage := range []error{once.ErrUnavailable, segment.ErrUnavailable} {
		if errors.Is(err, outage) && errors.Is(err, errors.ErrUnsupported) {
			return Errorf(errcode.NotSupported, "%s", strings.TrimPrefix(err.Error(), outage.Error()+": "))
		} else if errors.Is(err, outage) {
			return Errorf(errcode.StoreUnavailable, "the store %s; try again, and see the node's log", storeFault(err))
		}
	}
	switch {
	case errors.Is(err, once.ErrStaleToken):
		return Errorf(errcode.StaleToken, "the key is not held with this token; claim it again to learn its state")
	case errors.Is(err, segment.ErrOverloaded):
		return ErrTooManyWaiting
	}
	for _, plain := range plainErrors {
		if errors.Is(err, plain.err) {
			return Errorf(plain.code, "%v", err)
		}
	}
	return nil
}

// storeFault gives the kind of a failure in place of its text, which may name hosts, users and tables.
func storeFault(err error) string {
	network, ok := errors.AsType[net.Error](err)
	switch {
	case ok && network.Timeout():
		return "did not answer in time"
	case ok:
		return "cannot be reached"
	}
	return "failed"
}

// Explainer turns errors into answers, and logs what the answers leave out.
type Explainer struct {
	// Advise, unless nil, may return advice to add to an error's message.
	Advise func(error) string
	// FaultLog gets firn's own faults, and StoreLog the store's. Both should be sampled.
	FaultLog, StoreLog zerolog.Logger

	mu     sync.Mutex
	counts map[string]int64
}

// Explain returns what a client may see of an error.
func (x *Explainer) Explain(err error) *Error {
	answer := Known(err)
	_, worded := errors.AsType[*coordinator.UnavailableError](err)
	if answer == nil {
		x.FaultLog.Error().Err(err).Msg("a request failed")
		answer = Errorf(errcode.Internal, "the node hit a fault of its own; see its log")
	} else if answer.Code == errcode.StoreUnavailable && !worded && !errors.Is(err, answer) {
		x.StoreLog.Warn().Err(err).Msg("a call to the store failed")
	}
	if x.Advise != nil {
		if advice := x.Advise(err); advice != "" {
			return &Error{answer.Code, answer.Message + " (" + advice + ")", answer.RetryAfter}
		}
	}
	return answer
}

// Failed is Explain for the error with which a request ends, which is counted.
func (x *Explainer) Failed(err error) *Error {
	answer := x.Explain(err)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.counts == nil {
		x.counts = map[string]int64{}
	}
	x.counts[answer.Code]++
	return answer
}

// Failures returns how many requests have ended with each code.
func (x *Explainer) Failures() map[string]int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return maps.Clone(x.counts)
}
