package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
)

var (
	// ErrUnavailable means that a call ran out of attempts or of time to wait. The error also
	// wraps each node's last failure.
	ErrUnavailable = errors.New("no node could serve")
	// ErrBadAnswer is wrapped for an answer that is cut short, too large, or not firn's.
	ErrBadAnswer = errors.New("not a firn node's answer")
	// ErrClosed is returned from [Client.Close] on.
	ErrClosed = errors.New("the firn client is closed")
	// ErrUnknownOutcome is wrapped when a call fails although its request may have been carried out:
	// a key may be held, or a code stored, and no one have the answer.
	ErrUnknownOutcome = errors.New("the request may have taken effect")
	// ErrKeyHeld matches the refusal of a claim while the key is held. Its RetryAfter is what is left
	// of the hold, and the work may yet fail.
	ErrKeyHeld = errors.New("the key is held")
	// ErrStaleToken matches the refusal to finish a key that is not held with the token, as when the
	// hold lapsed and another caller claimed it.
	ErrStaleToken = errors.New("the key is not held with this token")
	// ErrRedeemed matches the refusal to redeem a code that was redeemed for something else.
	ErrRedeemed = errors.New("the code was redeemed already")
	// ErrLeaseExpired is wrapped when a client with [Config.LeaseAs] has reached its lease's ceiling.
	ErrLeaseExpired = errors.New("the worker's lease has ended")
	// ErrNotRecorded means that [Once.Do] ran the work, and could not make sure of its record.
	ErrNotRecorded = errors.New("the work was done, but may not be on record and so may run twice")
)

// Error is an answer with a status that the call did not expect. Find it with [errors.As].
type Error struct {
	Node       string // scheme://host:port, never more of the URL
	Status     int
	Code       string // one of package errcode's; empty if something else answered, such as a proxy
	Message    string // for people
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%s: status %d: %s", e.Node, e.Status, ErrBadAnswer)
	}
	return fmt.Sprintf("%s: %s: %s", e.Node, e.Code, e.Message)
}

var errorsByCode = map[string]error{"": ErrBadAnswer, errcode.KeyHeld: ErrKeyHeld, errcode.StaleToken: ErrStaleToken, errcode.CodeRedeemed: ErrRedeemed}

// Is makes an Error match [ErrKeyHeld], [ErrStaleToken] or [ErrRedeemed] by its code, and [ErrBadAnswer] if it has none.
func (e *Error) Is(target error) bool { return target != nil && target == errorsByCode[e.Code] }

// final reports whether the fault lies in the request, so that sending it again cannot help.
func (e *Error) final() bool {
	return e.Status/100 == 4 && e.Status != http.StatusRequestTimeout || e.Status == http.StatusNotImplemented
}

// parseError reads an error answer. It keeps neither a body that is not firn's nor a message that
// quotes the path prefix, since either may repeat a secret from the URL.
func parseError(n *node, response *http.Response, body []byte) *Error {
	answer := &Error{Node: n.origin, Status: response.StatusCode, RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"))}
	var envelope struct {
		Error struct{ Code, Message string }
	}
	if json.Unmarshal(body, &envelope) == nil && envelope.Error.Code != "" {
		answer.Code, answer.Message = envelope.Error.Code, envelope.Error.Message
		if n.prefix != "" && response.StatusCode == http.StatusNotFound {
			answer.Message = "not found; check the request, and the path in the node's URL"
		}
	}
	return answer
}

// redactToken takes the token out of a failure, as a proxy or a transport may quote the request's headers.
func redactToken(failure error, token string) error {
	if failure == nil || token == "" {
		return failure
	}
	hide := func(text string) string { return strings.ReplaceAll(text, token, "[token]") }
	if answer, ok := errors.AsType[*Error](failure); ok {
		answer.Message = hide(answer.Message)
		return failure
	}
	if text := failure.Error(); hide(text) != text {
		return errors.New(hide(text))
	}
	return failure
}

// parseRetryAfter reads seconds or a date. Anything else is 0.
func parseRetryAfter(text string) time.Duration {
	seconds, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
