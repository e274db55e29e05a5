package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxCodeLineBytes is the longest prefix and code, a check character and a newline.
const maxCodeLineBytes = 8 + 13 + 1 + 1

// CodeSpaceConfig sets up a CodeSpace.
type CodeSpaceConfig struct {
	// Config's PrefetchMaxAge does not apply.
	Config
	// Space is the name given to firn code create. Required.
	Space string
}

// CodeSpace issues and looks up the short codes of one space. It is safe for concurrent use.
type CodeSpace struct {
	client *Client
	path   string
}

// Code is what a typed code stands for.
type Code struct {
	Text   string `json:"code"`          // as it was issued
	Number int64  `json:"number,string"` // -1 for a chosen name
	Value  string `json:"value"`         // in a stored space
	// RedeemedAt is zero until the code is redeemed. By says for what.
	RedeemedAt time.Time `json:"redeemedAt,omitzero"`
	By         string    `json:"by,omitempty"`
}

const noSpace = "no Space: name the code space"

// Codes returns a code space. The result shares the client's connections and its
// knowledge of which nodes are down, and is closed with it.
func (c *Client) Codes(space string) *CodeSpace {
	return newCodeSpace(c.derive(required(space, noSpace)), space)
}

// NewCodeSpace returns a CodeSpace with a client of its own, to be closed at the end. It sends nothing
// before the first call.
func NewCodeSpace(config CodeSpaceConfig) (*CodeSpace, error) {
	if err := required(config.Space, noSpace); err != nil {
		return nil, err
	}
	client, err := New(config.Config)
	if err != nil {
		return nil, err
	}
	return newCodeSpace(client, config.Space), nil
}

func newCodeSpace(client *Client, space string) *CodeSpace {
	return &CodeSpace{client: client, path: "/codes/" + pathSegment(space)}
}

// Issue returns 1 to 100,000 new codes of an issued space. A retry may skip codes, and never repeats one.
func (s *CodeSpace) Issue(ctx context.Context, count int) (codes []string, err error) {
	err = s.client.do(ctx, s.issuing(count, &codes))
	return codes, err
}

// IssueKeyed is Issue under an idempotency key, for up to 1,600 codes: a call with the same key and
// count gets the same codes, from any node.
func (s *CodeSpace) IssueKeyed(ctx context.Context, key string, count int) (codes []string, err error) {
	err = s.client.doKeyed(ctx, key, s.issuing(count, &codes))
	return codes, err
}

// IssueStored returns 1 to 1,000 new codes of a stored space. Each has the value, of up to 4,096
// bytes of UTF-8, and expires after ttl unless that is 0. A retry could leave live codes that no one
// can revoke, so after a lost answer it fails with [ErrUnknownOutcome].
func (s *CodeSpace) IssueStored(ctx context.Context, count int, value string, ttl time.Duration) (codes []string, err error) {
	err = s.client.do(ctx, s.storing(count, value, ttl, &codes))
	return codes, err
}

// IssueStoredKeyed is IssueStored under an idempotency key, which lets it retry: a call with the same
// arguments gets the same codes, from any node.
func (s *CodeSpace) IssueStoredKeyed(ctx context.Context, key string, count int, value string, ttl time.Duration) (codes []string, err error) {
	err = s.client.doKeyed(ctx, key, s.storing(count, value, ttl, &codes))
	return codes, err
}

func (s *CodeSpace) issuing(count int, codes *[]string) request {
	r := get(s.path+"?count="+strconv.Itoa(count), min(count, maxBatchCount)*maxCodeLineBytes, func(a answer) (err error) {
		*codes, err = parseCodes(a.body, count)
		return err
	})
	r.method = http.MethodPost
	return r
}

func (s *CodeSpace) storing(count int, value string, ttl time.Duration, codes *[]string) request {
	r := s.issuing(count, codes)
	r.body, r.repeatable, r.leavesTrace = []byte(value), false, true
	if ttl != 0 {
		r.target += "&ttl=" + url.QueryEscape(ttl.String())
	}
	return r
}

// Encode returns the code of the caller's own number, in an encoded space.
func (s *CodeSpace) Encode(ctx context.Context, number int64) (code string, err error) {
	codes, err := s.EncodeAll(ctx, []int64{number})
	if err != nil {
		return "", err
	}
	return codes[0], nil
}

// EncodeAll is Encode for any count of numbers, a few hundred to a request.
func (s *CodeSpace) EncodeAll(ctx context.Context, numbers []int64) (codes []string, err error) {
	const perRequest = 350 // fits the 8 KiB that proxies allow a request's first line
	for part := range slices.Chunk(numbers, perRequest) {
		texts := make([]string, len(part))
		for i, number := range part {
			texts[i] = strconv.FormatInt(number, 10)
		}
		err = s.client.do(ctx, get(s.path+"/encode/"+strings.Join(texts, ","), len(part)*maxCodeLineBytes, func(a answer) error {
			more, err := parseCodes(a.body, len(part))
			codes = append(codes, more...)
			return err
		}))
		if err != nil {
			return nil, err
		}
	}
	return codes, nil
}

// Resolve looks up a code as a person typed it. One that is malformed, unknown, expired or revoked
// is an [Error], whose Code says which.
func (s *CodeSpace) Resolve(ctx context.Context, typed string) (code Code, err error) {
	err = s.client.do(ctx, s.lookingUp(typed, &code))
	return code, err
}

// Redeem uses a code up for by, such as an order's ID. It may be repeated with the same by; with any
// other it fails with an [Error] that matches [ErrRedeemed].
func (s *CodeSpace) Redeem(ctx context.Context, typed, by string) (code Code, err error) {
	r := s.lookingUp(typed, &code)
	r.method, r.target, r.leavesTrace = http.MethodPost, r.target+"/redeem?by="+url.QueryEscape(by), true
	err = s.client.do(ctx, r)
	return code, err
}

func (s *CodeSpace) lookingUp(typed string, code *Code) request {
	return get(s.path+"/"+pathSegment(typed), maxSmallAnswerBytes, func(a answer) error {
		read := Code{Number: -1}
		if json.Unmarshal(a.body, &read) != nil || read.Text == "" {
			return errors.New("it is not JSON with a code")
		}
		*code = read
		return nil
	})
}

// Choose gives a value to a name in a stored space, such as summer-sale. It expires after ttl unless that is 0.
func (s *CodeSpace) Choose(ctx context.Context, name, value string, ttl time.Duration) error {
	r := change(http.MethodPut, s.path+"/"+pathSegment(name), value)
	if r.statuses, r.maxBytes = []int{http.StatusCreated}, maxSmallAnswerBytes; ttl != 0 {
		r.target += "?ttl=" + url.QueryEscape(ttl.String())
	}
	return s.client.doKeyed(ctx, rand.Text(), r) // or a retry would find its own name taken
}

// Revoke ends a code of a stored space, on every node at once. It may be repeated.
func (s *CodeSpace) Revoke(ctx context.Context, typed string) error {
	return s.client.do(ctx, change(http.MethodDelete, s.path+"/"+pathSegment(typed), ""))
}

// Close does as [Client.Close] for a CodeSpace from [NewCodeSpace], and nothing for one from a Client.
func (s *CodeSpace) Close() error { return s.client.Close() }

// parseCodes demands exactly count codes of one length, each with its newline.
func parseCodes(body []byte, count int) ([]string, error) {
	codes, err := splitLines(body, count)
	if err != nil {
		return nil, err
	}
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' }
	for i, code := range codes {
		if len(code) != len(codes[0]) || strings.ContainsFunc(code, foreign) {
			return nil, fmt.Errorf("line %d of %d is not a code", i+1, count)
		}
	}
	return codes, nil
}
