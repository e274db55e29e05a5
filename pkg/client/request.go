package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxSmallAnswerBytes bounds errors, and every answer that is not a batch.
const maxSmallAnswerBytes = 64 << 10

// request describes one route's call, for [Client.do].
type request struct {
	method string
	target string // the escaped path and query
	body   []byte
	// idempotencyKey is the header's value, if any; see [Client.doKeyed].
	idempotencyKey string
	// repeatable says that it does no harm if a node carries the request out twice. Others are sent
	// again only after a failure that proves that they had no effect.
	repeatable bool
	// leavesTrace says that the caller must be told if a failed call may have been carried out.
	leavesTrace bool

	statuses []int // those that go to decode; any other is an Error
	maxBytes int
	// decode checks and takes a whole answer. It may be called again after it has failed.
	decode func(answer) error
}

type answer struct {
	status int
	body   []byte    // reused once decode has returned
	sentAt time.Time // when the attempt began, and so before the node made the answer
}

// get describes a GET that may be repeated, and that succeeds with 200.
func get(target string, maxBytes int, decode func(answer) error) request {
	return request{
		method: http.MethodGet, target: target, repeatable: true,
		statuses: []int{http.StatusOK}, maxBytes: maxBytes, decode: decode,
	}
}

// change describes a request that may be repeated, and that succeeds with 204.
func change(method, target, body string) request {
	return request{
		method: method, target: target, body: []byte(body), repeatable: true,
		statuses: []int{http.StatusNoContent}, decode: func(answer) error { return nil },
	}
}

// pathSegment escapes a name or a code. None that is valid has a slash or is all dots. Those are
// escaped twice, since a proxy may decode the path once, and would take them for steps in it.
func pathSegment(text string) string {
	if text == "." || text == ".." {
		text = strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(separators.Replace(text))
}

var separators = strings.NewReplacer("/", "%2F", `\`, "%5C")

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// attempt sends a request to one node, once. Its error names the node.
func (c *Client) attempt(ctx context.Context, n *node, r request, timeout time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	err := redactToken(c.roundTrip(limited, n, r), c.config.Token)
	if _, answered := errors.AsType[*Error](err); err == nil || answered {
		return err
	}
	if limited.Err() != nil {
		// Not wrapped: context.DeadlineExceeded is kept to mean the caller's own deadline.
		return fmt.Errorf("%s: no answer within %s", n.origin, timeout.Round(time.Millisecond))
	}
	return fmt.Errorf("%s: %w", n.origin, err)
}

// roundTrip goes straight to the transport, as an http.Client would follow redirects and put the
// URL in its errors.
func (c *Client) roundTrip(ctx context.Context, n *node, r request) error {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, n.origin+n.prefix+r.target, bytes.NewReader(r.body))
	if err != nil {
		return errors.New("the request has no valid URL")
	}
	if n.user != nil {
		password, _ := n.user.Password()
		outgoing.SetBasicAuth(n.user.Username(), password)
	}
	if c.config.Token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	if r.idempotencyKey != "" {
		outgoing.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	sentAt := time.Now()
	response, err := c.config.Transport.RoundTrip(outgoing)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	body, _ := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if !slices.Contains(r.statuses, response.StatusCode) {
		_, _ = body.ReadFrom(io.LimitReader(response.Body, maxSmallAnswerBytes)) // the status says enough
		return parseError(n, response, body.Bytes())
	}
	if _, err = body.ReadFrom(io.LimitReader(response.Body, int64(r.maxBytes)+1)); err == nil {
		if body.Len() > r.maxBytes {
			err = fmt.Errorf("it is over %d bytes", r.maxBytes)
		} else {
			err = r.decode(answer{status: response.StatusCode, body: body.Bytes(), sentAt: sentAt})
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	return nil
}
