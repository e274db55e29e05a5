//go:build unix

package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/firn-id/firn/pkg/snowflake"
)

var client = &http.Client{
	Timeout:       2 * snowflake.MaxWait,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 128},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ErrBadAnswer means a 200 whose body is not what was asked for.
var ErrBadAnswer = errors.New("a bad answer")

// Refusal is a node's answer other than 200.
type Refusal struct {
	HTTPStatus    int
	RetryAfter    string
	Code, Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d %s: %s", r.HTTPStatus, r.Code, r.Message) }

// Status is the part of /status that tests look at.
type Status struct {
	Name, State     string
	Workers, Spares []int64
	Rollbacks       int64
	StoreConnected  bool
	StoreErrors     int64
	LeaseSeconds    float64
	ClockSkewMs     int64
	FreeWorkers     int64
	Cluster         string
	Fences          []Fence
	Collisions      []struct{ Worker int64 }
}

// Fence is what a node knows of the fence in one of its stores.
type Fence struct {
	Store, State, Reason string
	// Raised counts the fences that this process has seen.
	Raised int64
}

// Address returns the host:port of the latest process, or "" until it listens.
func (n *Node) Address() string {
	if address := n.current.Load().address.Load(); address != nil {
		return *address
	}
	return ""
}

// Request is what to ask of a node.
type Request struct {
	Method, Path, Body string
	Header             http.Header
}

// Answer is a node's whole response.
type Answer struct {
	HTTPStatus int
	Header     http.Header
	Body       []byte
}

// Do returns the node's answer, whatever its status. It follows no redirect.
func (n *Node) Do(ctx context.Context, r Request) (Answer, error) {
	address := n.Address()
	if address == "" || !n.Running() { // the port of a dead process may be a stranger's by now
		return Answer{}, fmt.Errorf("%s is not listening", n.Name)
	}
	scheme, client := "http://", client
	if n.HTTPS != nil {
		scheme, client = "https://", n.HTTPS
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, scheme+address+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	maps.Copy(request.Header, r.Header)
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, body}, err
}

// Get returns the body of a 200. Any other answer is a *Refusal.
func (n *Node) Get(ctx context.Context, path string) ([]byte, error) {
	answer, err := n.Do(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil || answer.HTTPStatus == http.StatusOK {
		return answer.Body, err
	}
	refusal := &Refusal{HTTPStatus: answer.HTTPStatus, RetryAfter: answer.Header.Get("Retry-After")}
	if json.Unmarshal(answer.Body, &struct{ Error *Refusal }{refusal}) != nil {
		refusal.Message = string(answer.Body)
	}
	return nil, refusal
}

// Ready returns nil if /readyz says that the node can issue.
func (n *Node) Ready(ctx context.Context) error {
	_, err := n.Get(ctx, "/readyz")
	return err
}

// IDs fetches exactly count IDs: one from /id, or more from /ids.
func (n *Node) IDs(ctx context.Context, count int) ([]snowflake.ID, error) {
	path := "/id"
	if count != 1 {
		path = "/ids?count=" + strconv.Itoa(count)
	}
	body, err := n.Get(ctx, path)
	if err != nil {
		return nil, err
	}
	ids := make([]snowflake.ID, 0, count)
	for line := range strings.Lines(string(body)) {
		id, err := snowflake.ParseID(strings.TrimSuffix(line, "\n"))
		if err != nil {
			return nil, fmt.Errorf("%w to %s: %w", ErrBadAnswer, path, err)
		}
		ids = append(ids, id)
	}
	if len(ids) != count {
		return nil, fmt.Errorf("%w to %s: %d IDs", ErrBadAnswer, path, len(ids))
	}
	return ids, nil
}

// Status fetches /status.
func (n *Node) Status(ctx context.Context) (Status, error) {
	var status Status
	body, err := n.Get(ctx, "/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Metric returns the sum of a metric in /metrics over all its labels.
func (n *Node) Metric(ctx context.Context, name string) (float64, error) {
	body, err := n.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for line := range strings.Lines(string(body)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	if !found {
		return 0, fmt.Errorf("/metrics has no %s", name)
	}
	return sum, nil
}
