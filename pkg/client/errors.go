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
)

var (
	// ErrUnavailable means that a call ran out of attempts or of time to wait. The error also
	// wraps each node's last failure.
	ErrUnavailable = errors.New("no node could serve")
	// ErrBadAnswer is wrapped for an answer that is cut short, too large, or not firn's.
	ErrBadAnswer = errors.New("not a firn node's answer")
	// ErrClosed is returned from [Client.Close] on.
	ErrClosed = errors.New("the firn client is closed")
)

// Error is an answer with a status that the call did not expect. Find it with [errors.As].
type Error struct {
	Node       string // scheme://host:port, never more of the URL
	Status     int
	Code       string // stable, such as "clock_rollback"; empty if something else answered, such as a proxy
	Message    string // for people
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%s: status %d: %s", e.Node, e.Status, ErrBadAnswer)
	}
	return fmt.Sprintf("%s: %s: %s", e.Node, e.Code, e.Message)
}

// Is makes an Error with no code match [ErrBadAnswer].
func (e *Error) Is(target error) bool { return target == ErrBadAnswer && e.Code == "" }

// final reports whether the fault lies in the request, so that sending it again cannot help.
func (e *Error) final() bool {
	return e.Status/100 == 4 || e.Status == http.StatusNotImplemented
}

// refusalOf quotes no foreign page, and no path prefix: either may repeat a secret of the URL.
func refusalOf(n *node, response *http.Response, body []byte) *Error {
	refusal := &Error{Node: n.origin, Status: response.StatusCode, RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"))}
	var envelope struct {
		Error struct{ Code, Message string }
	}
	if json.Unmarshal(body, &envelope) == nil && envelope.Error.Code != "" {
		refusal.Code, refusal.Message = envelope.Error.Code, envelope.Error.Message
		if n.prefix != "" && response.StatusCode == http.StatusNotFound {
			refusal.Message = "not found; check the request, and the path in the node's URL"
		}
	}
	return refusal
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
