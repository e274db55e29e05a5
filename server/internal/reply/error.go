package reply

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
)

// ErrStopping is the answer of a node that is shutting down.
var ErrStopping = Errorf(errcode.Stopping, "the node is shutting down; ask another")

// Error is an error as a client sees it. Its status follows from its code.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// RetryAfter is sent if it is positive. A 429 or a 503 always advises a second at least.
	RetryAfter time.Duration `json:"-"`
}

// Errorf returns an error with a code of package errcode.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// BadRequest is Errorf for the commonest code.
func BadRequest(format string, args ...any) *Error {
	return Errorf(errcode.BadRequest, format, args...)
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Status returns the HTTP status. A code that is not listed comes from a backend that is unavailable.
func (e *Error) Status() int {
	return cmp.Or(errcode.Status(e.Code), fasthttp.StatusServiceUnavailable)
}

// WithoutDetails returns the error with only its code's meaning, for a caller who may not learn more.
func (e *Error) WithoutDetails() *Error {
	brief := Error{Code: e.Code, Message: "The node cannot answer just now", RetryAfter: e.RetryAfter}
	for _, entry := range errcode.All() {
		if entry.Code == e.Code {
			brief.Message = entry.Meaning
		}
	}
	return &brief
}

// Send replaces the response's status and body. Unlike ctx.Error, it keeps the headers.
func (e *Error) Send(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(e.Status())
	e.SetRetryAfter(ctx)
	_ = JSON(ctx, map[string]*Error{"error": e}) // strings always encode
}

// SetRetryAfter sets that header, in seconds rounded up, if waiting can mend the error.
func (e *Error) SetRetryAfter(ctx *fasthttp.RequestCtx) {
	if status := e.Status(); e.RetryAfter > 0 || status == fasthttp.StatusTooManyRequests || status == fasthttp.StatusServiceUnavailable {
		seconds := (max(e.RetryAfter, time.Second)-1)/time.Second + 1
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, strconv.FormatInt(int64(seconds), 10))
	}
}
