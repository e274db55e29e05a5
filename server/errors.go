package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/coordinator"
)

// The stable codes of errors, beside those of [coordinator.Code].
const (
	codeBadRequest       = "bad_request"
	codeUnauthorized     = "unauthorized"
	codeForbidden        = "forbidden"
	codeRateLimited      = "rate_limited"
	codeTooManyMisses    = "too_many_misses"
	codeNotFound         = "not_found"
	codeMethodNotAllowed = "method_not_allowed"
	codeRequestTimeout   = "request_timeout"
	codeBodyTooLarge     = "body_too_large"
	codeHeaderTooLarge   = "header_too_large"
	codeUnknownTag       = "unknown_tag"
	codeCounterExhausted = "counter_exhausted"
	codeCounterMovedBack = "counter_moved_back"
	codeWrongKind        = "wrong_kind"
	codeUnknownSpace     = "unknown_space"
	codeUnknownCode      = "unknown_code"
	codeSpaceExhausted   = "space_exhausted"
	codeCodeExpired      = "code_expired"
	codeCodeRevoked      = "code_revoked"
	codeNotAURL          = "not_a_url"
	codeNotText          = "not_text"
	codeKeyHeld          = "key_held"
	codeStaleToken       = "stale_token"
	codeRequestInFlight  = "request_in_flight"
	codeKeyReused        = "key_reused"
	codeNotSupported     = "not_supported"
	codeInternal         = "internal"
)

var (
	errStopping           = unavailable(coordinator.CodeStopping, "the node is shutting down; ask another", 0)
	errTooManyBatches     = unavailable(coordinator.CodeOverloaded, "too many batches are in flight; try again, or ask for fewer at a time", 0)
	errTooManyConnections = unavailable(coordinator.CodeOverloaded, "every connection that the node allows is busy; try again, or ask another node", 0)
	errTooManyCostly      = unavailable(coordinator.CodeOverloaded, "too many large or slow requests are in flight; try again, or send a smaller one in one piece", 0)
	errNotText            = refusal(fasthttp.StatusUnprocessableEntity, codeNotText, "what is stored is not UTF-8, which JSON cannot carry; read it with the Go package that wrote it")
	errInternal           = refusal(fasthttp.StatusInternalServerError, codeInternal, "the node hit a fault of its own; see its log")
)

// httpError is an error as a client sees it.
type httpError struct {
	Code    string `json:"code"`
	Message string `json:"message"`

	status     int
	retryAfter time.Duration // sent if positive
}

func (e *httpError) Error() string { return e.Code + ": " + e.Message }

func refusal(status int, code, format string, args ...any) *httpError {
	return &httpError{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *httpError {
	return refusal(fasthttp.StatusBadRequest, codeBadRequest, format, args...)
}

func unavailable(code coordinator.Code, message string, retryAfter time.Duration) *httpError {
	return &httpError{
		status:     fasthttp.StatusServiceUnavailable,
		Code:       string(code),
		Message:    message,
		retryAfter: max(retryAfter, time.Second),
	}
}

// conflict is a 409 that time will mend.
func conflict(code, message string, retryAfter time.Duration) *httpError {
	return &httpError{status: fasthttp.StatusConflict, Code: code, Message: message, retryAfter: max(retryAfter, time.Second)}
}

func panicError(cause any) error { return fmt.Errorf("panic: %v\n%s", cause, debug.Stack()) }

// fail replaces the response's status and body. Unlike ctx.Error, it keeps the headers.
func (s *service) fail(ctx *fasthttp.RequestCtx, err error) {
	s.explain(err).writeTo(&ctx.Response)
}

// explain counts an error, and returns what a client may see of it.
func (s *service) explain(err error) *httpError {
	answer := s.translate(err)
	s.metrics.errors.WithLabelValues(answer.Code).Inc()
	return answer
}

// translate returns what a client may see of an error, and logs what it may not.
func (s *service) translate(err error) *httpError {
	answer := errInternal
	if known, ok := errors.AsType[*httpError](err); ok {
		answer = known
	} else if down := explainUnavailable(err); down != nil {
		answer = down
	} else if stored := cmp.Or(explainOnce(err), explainCounter(err), explainCode(err)); stored != nil {
		if answer = stored; answer.Code == string(coordinator.CodeStoreUnavailable) {
			s.storeLog.Warn().Err(err).Msg("a call to the store failed")
		}
	} else {
		s.faultLog.Error().Err(err).Msg("a request failed")
	}
	return s.advised(answer, err)
}

func (s *service) advised(answer *httpError, cause error) *httpError {
	if s.options.Advise == nil {
		return answer
	}
	if advice := s.options.Advise(cause); advice != "" {
		longer := *answer
		longer.Message += " (" + advice + ")"
		return &longer
	}
	return answer
}

// explainUnavailable returns nil unless the error has a code of the coordinator's. That is the true
// cause, such as a fence, also where a counter or a key has wrapped it as an outage.
func explainUnavailable(err error) *httpError {
	if down, ok := errors.AsType[*coordinator.UnavailableError](err); ok {
		return unavailable(down.Code, down.Message, down.RetryAfter)
	}
	return nil
}

func (e *httpError) writeTo(response *fasthttp.Response) {
	response.SetStatusCode(e.status)
	e.setRetryAfter(response)
	envelope := struct {
		Error *httpError `json:"error"`
	}{e}
	_ = sendJSON(response, envelope) // strings always encode
}

func (e *httpError) setRetryAfter(response *fasthttp.Response) {
	if e.retryAfter > 0 {
		seconds := (e.retryAfter-1)/time.Second + 1
		response.Header.Set(fasthttp.HeaderRetryAfter, strconv.FormatInt(int64(seconds), 10))
	}
}

func sendJSON[T any](response *fasthttp.Response, value T) error {
	response.ResetBody()
	response.Header.SetContentType(contentTypeJSON)
	response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	return json.NewEncoder(response.BodyWriter()).Encode(value)
}

// sendLongJSON is sendJSON for users' text, after which the connection keeps no buffer of its size.
func sendLongJSON[T any](response *fasthttp.Response, value T) error {
	err := sendJSON(response, value)
	response.SetBodyRaw(response.SwapBody(nil))
	return err
}

// explainUnreadable never repeats the cause's text, which may quote the request.
func (s *service) explainUnreadable(cause error) *httpError {
	_, headerTooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](cause)
	netErr, ok := errors.AsType[net.Error](cause)
	timedOut := ok && netErr.Timeout()
	switch {
	case errors.Is(cause, errTooManyCostly):
		return errTooManyCostly
	case headerTooLarge:
		return refusal(fasthttp.StatusRequestHeaderFieldsTooLarge, codeHeaderTooLarge,
			"the request line and headers are over %d bytes; send fewer or shorter ones", maxHeaderBytes)
	case errors.Is(cause, fasthttp.ErrBodyTooLarge):
		return refusal(fasthttp.StatusRequestEntityTooLarge, codeBodyTooLarge, "the body is over %d bytes; send a smaller one", maxBodyBytes)
	case timedOut && s.draining.Load():
		return errStopping
	case timedOut:
		return refusal(fasthttp.StatusRequestTimeout, codeRequestTimeout, "the request did not arrive in time; send it whole, without pauses")
	}
	return badRequest("the request is not valid HTTP/1.1; check its first line, its headers, and that the client speaks plain HTTP")
}
