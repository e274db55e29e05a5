//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
	"github.com/firn-id/firn/scripts/internal/harness"
)

const kindIDs = "IDs"

// A demand is one request that each node gets again and again.
type demand struct {
	kind, method, path string
	every              time.Duration // on average
	base               int           // in which its values read as numbers
}

var demands = []demand{
	{kindIDs, http.MethodGet, "/id", 20 * time.Millisecond, 10},
	{kindIDs, http.MethodGet, "/ids?count=2000", 100 * time.Millisecond, 10},
	{"plain values", http.MethodGet, "/seq/plain?count=200", 50 * time.Millisecond, 10},
	{"strict values", http.MethodGet, "/seq/strict?count=3", 100 * time.Millisecond, 10},
	{"issued codes", http.MethodPost, "/codes/invites?count=50", 100 * time.Millisecond, 36},
	{"stored codes", http.MethodPost, "/codes/links?count=2", 200 * time.Millisecond, 36},
}

var errorCode = regexp.MustCompile(`"code":"(\w+)"`)

// loadedNode is a node with the goroutines that ask it for values.
type loadedNode struct {
	node
	tally  *failoverTally
	cancel context.CancelFunc
	load   sync.WaitGroup

	mu       sync.Mutex
	outcomes map[demand]outcome
}

type outcome struct {
	servedAt time.Time // when the last request that succeeded was sent
	failure  error     // of the last that failed
}

func (n *loadedNode) startLoad() {
	ctx, cancel := context.WithCancel(context.Background())
	n.cancel, n.outcomes = cancel, map[demand]outcome{}
	for _, d := range demands {
		n.load.Go(func() {
			for sleep(ctx, rand.N(2*d.every)) {
				n.ask(ctx, d)
			}
		})
	}
}

func (n *loadedNode) stopLoad() {
	if n.cancel != nil {
		n.cancel()
		n.load.Wait()
	}
}

// ask tallies one request. Any may get 503, except that a node which has served IDs must go on doing so.
func (n *loadedNode) ask(ctx context.Context, d demand) {
	sentAt := time.Now()
	answer, err := n.Do(ctx, harness.Request{Method: d.method, Path: d.path})
	if ctx.Err() != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	last := n.outcomes[d]
	if err == nil && answer.HTTPStatus == http.StatusOK {
		values, err := parseValues(answer.Body, d.base)
		if err != nil {
			n.tally.broke(n.blame(fmt.Errorf("%s: %w", d.path, err)))
		}
		n.tally.served(d.kind, values)
		n.outcomes[d] = outcome{sentAt, last.failure}
		return
	}

	code := noAnswer
	if err == nil {
		err = fmt.Errorf("%d %s", answer.HTTPStatus, answer.Body)
	}
	if match := errorCode.FindSubmatch(answer.Body); match != nil {
		code = string(match[1])
	}
	err = fmt.Errorf("%s: %w", d.path, err)
	n.outcomes[d] = outcome{last.servedAt, err}
	n.tally.refused(code)
	if d.kind == kindIDs && !last.servedAt.IsZero() {
		n.tally.failedID(func() error { return n.blame(err) })
	} else if answer.HTTPStatus != http.StatusServiceUnavailable {
		n.tally.broke(n.blame(err))
	}
}

// parseValues reads values as IDs, so that an idSet can find the repeats among any of them.
func parseValues(body []byte, base int) (values []snowflake.ID, err error) {
	for text := range strings.FieldsSeq(string(body)) {
		value, err := strconv.ParseInt(text, base, 64)
		if err != nil {
			return nil, err
		}
		values = append(values, snowflake.ID(value))
	}
	if len(values) == 0 {
		return nil, errors.New("the answer is empty")
	}
	return values, nil
}

// servedSince returns an error unless a request of every kind, sent after the time, has succeeded.
func (n *loadedNode) servedSince(since time.Time) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range demands {
		if last := n.outcomes[d]; last.servedAt.Before(since) {
			return errors.Join(fmt.Errorf("it serves no %s", d.kind), last.failure)
		}
	}
	return nil
}

func (n *loadedNode) close() error {
	n.stopLoad()
	n.links[0].Close()
	if n.Node == nil {
		return nil
	}
	return n.Close()
}
