//go:build unix

package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/firn-id/firn/pkg/snowflake"
)

var client = &http.Client{Timeout: 2 * snowflake.MaxWait, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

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
}

// Address returns the host:port of the latest process, or "" until it listens.
func (n *Node) Address() string {
	if address := n.current.Load().address.Load(); address != nil {
		return *address
	}
	return ""
}

// Get returns the body of a 200. Any other answer is a *Refusal.
func (n *Node) Get(ctx context.Context, path string) ([]byte, error) {
	address := n.Address()
	if address == "" || !n.Running() { // the port of a dead process may be a stranger's by now
		return nil, fmt.Errorf("%s is not listening", n.Name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	refusal := &Refusal{HTTPStatus: response.StatusCode, RetryAfter: response.Header.Get("Retry-After")}
	if json.Unmarshal(body, &struct{ Error *Refusal }{refusal}) != nil {
		refusal.Message = string(body)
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
