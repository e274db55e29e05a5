// Package errcode lists the codes of firn's HTTP errors. The server, the Go client and the OpenAPI
// description all draw from this list. A code keeps its spelling and its status in every release.
package errcode

import (
	"net/http"
	"slices"
)

// The codes. [All] gives the status and the meaning of each.
const (
	BadRequest       = "bad_request"
	WrongKind        = "wrong_kind"
	Unauthorized     = "unauthorized"
	Forbidden        = "forbidden"
	NotFound         = "not_found"
	UnknownTag       = "unknown_tag"
	UnknownSpace     = "unknown_space"
	UnknownCode      = "unknown_code"
	MethodNotAllowed = "method_not_allowed"
	RequestTimeout   = "request_timeout"
	CounterExhausted = "counter_exhausted"
	SpaceExhausted   = "space_exhausted"
	KeyHeld          = "key_held"
	StaleToken       = "stale_token"
	RequestInFlight  = "request_in_flight"
	CodeRedeemed     = "code_redeemed"
	NameTaken        = "name_taken"
	CodeExpired      = "code_expired"
	CodeRevoked      = "code_revoked"
	TagRetired       = "tag_retired"
	BodyTooLarge     = "body_too_large"
	KeyReused        = "key_reused"
	RefReused        = "ref_reused"
	NotAURL          = "not_a_url"
	NotText          = "not_text"
	RateLimited      = "rate_limited"
	TooManyMisses    = "too_many_misses"
	HeaderTooLarge   = "header_too_large"
	Internal         = "internal"
	NotSupported     = "not_supported"
	Starting         = "starting"
	Stopping         = "stopping"
	ClockRollback    = "clock_rollback"
	ClockAhead       = "clock_ahead"
	LeaseExpired     = "lease_expired"
	StoreUnavailable = "store_unavailable"
	StoreFenced      = "store_fenced"
	CounterMovedBack = "counter_moved_back"
	NoWorker         = "no_worker"
	ClusterLost      = "cluster_lost"
	TimeExhausted    = "time_exhausted"
	Overloaded       = "overloaded"
)

// Entry describes one code.
type Entry struct {
	Code    string
	Status  int
	Meaning string
}

var entries = []Entry{
	{BadRequest, http.StatusBadRequest, "A parameter, name, ID, code, key or body is not valid, or the request is not HTTP"},
	{WrongKind, http.StatusBadRequest, "The kind of the tag or code space does not have this route, or takes no value or ttl"},
	{Unauthorized, http.StatusUnauthorized, "The token is missing or unknown"},
	{Forbidden, http.StatusForbidden, "The token lacks the scope that the message names"},
	{NotFound, http.StatusNotFound, "No such route"},
	{UnknownTag, http.StatusNotFound, "No such counter"},
	{UnknownSpace, http.StatusNotFound, "No such code space"},
	{UnknownCode, http.StatusNotFound, "The code is well formed, but was not issued"},
	{MethodNotAllowed, http.StatusMethodNotAllowed, "The route takes only the methods in the Allow header"},
	{RequestTimeout, http.StatusRequestTimeout, "The request came too slowly"},
	{CounterExhausted, http.StatusConflict, "The counter has reached the greatest int64, or the end of its scrambled digits"},
	{SpaceExhausted, http.StatusConflict, "The code space has fewer codes left than were asked for"},
	{KeyHeld, http.StatusConflict, "Another caller holds the key"},
	{StaleToken, http.StatusConflict, "The key or the worker is not held with this token"},
	{RequestInFlight, http.StatusConflict, "The first request with this Idempotency-Key has not finished"},
	{CodeRedeemed, http.StatusConflict, "The code was redeemed, and not with this by"},
	{NameTaken, http.StatusConflict, "The chosen name is in use, or the space could issue it as a code"},
	{CodeExpired, http.StatusGone, "The stored code has expired"},
	{CodeRevoked, http.StatusGone, "The code was revoked"},
	{TagRetired, http.StatusGone, "The tag was retired"},
	{BodyTooLarge, http.StatusRequestEntityTooLarge, "The body is over the limit"},
	{KeyReused, http.StatusUnprocessableEntity, "The Idempotency-Key was used for another request"},
	{RefReused, http.StatusUnprocessableEntity, "The ref was first used with another count"},
	{NotAURL, http.StatusUnprocessableEntity, "From the first release only: the code's value is not a link to redirect to"},
	{NotText, http.StatusUnprocessableEntity, "A Go program stored bytes that are not UTF-8, which JSON cannot carry"},
	{RateLimited, http.StatusTooManyRequests, "The caller has sent too many requests"},
	{TooManyMisses, http.StatusTooManyRequests, "Too many of the caller's code look-ups have failed"},
	{HeaderTooLarge, http.StatusRequestHeaderFieldsTooLarge, "The request line and headers are over the limit"},
	{Internal, http.StatusInternalServerError, "A fault in firn, which the node logs"},
	{NotSupported, http.StatusNotImplemented, "The node lacks the store that holds what was asked for"},
	{Starting, http.StatusServiceUnavailable, "The node has no worker yet"},
	{Stopping, http.StatusServiceUnavailable, "The node is shutting down"},
	{ClockRollback, http.StatusServiceUnavailable, "The node's clock is behind a time that was already used"},
	{ClockAhead, http.StatusServiceUnavailable, "The node's clock is too far ahead of the store's"},
	{LeaseExpired, http.StatusServiceUnavailable, "The store has been out of reach for a whole lease"},
	{StoreUnavailable, http.StatusServiceUnavailable, "The node needs the store and cannot reach it"},
	{StoreFenced, http.StatusServiceUnavailable, "The store may have lost writes, or was moved, and grants nothing for now"},
	{CounterMovedBack, http.StatusServiceUnavailable, "The stored counter is below what this node reserved, in a store that has no fence"},
	{NoWorker, http.StatusServiceUnavailable, "No worker ID is free"},
	{ClusterLost, http.StatusServiceUnavailable, "The store was wiped, and the node serves nothing more from it"},
	{TimeExhausted, http.StatusServiceUnavailable, "The layout's time field has run out"},
	{Overloaded, http.StatusServiceUnavailable, "The node has no room for the request just now"},
}

// All returns every code, in order of status.
func All() []Entry { return slices.Clone(entries) }

// Status returns the HTTP status that goes with a code, or 0 for a code that is not on the list.
func Status(code string) int {
	for _, entry := range entries {
		if entry.Code == code {
			return entry.Status
		}
	}
	return 0
}
