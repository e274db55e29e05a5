package client

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	maxNumbersCount = 1000
	// maxNumberLineBytes is more than the longest format with the longest key.
	maxNumberLineBytes = 512
)

// Numbers gives the business numbers of one tag, as text. It is safe for concurrent use.
type Numbers struct {
	client *Client
	path   string
}

// Draw says whose numbers to give. Its zero value is for a tag that is not keyed.
type Draw struct {
	// Key chooses the counter of a keyed tag, such as a tenant's.
	Key string
	// Ref, such as an order's ID, makes every call with that key and ref get the same numbers.
	// Without one, a retry may leave a gap.
	Ref string
}

// Numbers returns a tag that has a format or is keyed. The result shares the client's connections
// and its knowledge of which nodes are down, and is closed with it.
func (c *Client) Numbers(tag string) *Numbers {
	return &Numbers{client: c.derive(required(tag, noTag)), path: "/seq/" + pathSegment(tag)}
}

// Next returns one number.
func (n *Numbers) Next(ctx context.Context, draw Draw) (string, error) {
	numbers, err := n.Take(ctx, 1, draw)
	if err != nil {
		return "", err
	}
	return numbers[0], nil
}

// Take returns 1 to 1,000 numbers, in the order in which they were drawn.
func (n *Numbers) Take(ctx context.Context, count int, draw Draw) (numbers []string, err error) {
	if count < 1 || count > maxNumbersCount {
		return nil, fmt.Errorf("count %d: want 1 to %d", count, maxNumbersCount)
	}
	query := url.Values{"count": {strconv.Itoa(count)}}
	if draw.Key != "" {
		query.Set("key", draw.Key)
	}
	if draw.Ref != "" {
		query.Set("ref", draw.Ref)
	}
	err = n.client.do(ctx, get(n.path+"?"+query.Encode(), count*maxNumberLineBytes, func(a answer) error {
		lines, err := splitLines(a.body, count)
		if err == nil {
			numbers = lines
		}
		return err
	}))
	return numbers, err
}

// splitLines demands exactly count lines, none empty, each with its newline.
func splitLines(body []byte, count int) ([]string, error) {
	text, whole := strings.CutSuffix(string(body), "\n")
	lines := strings.Split(text, "\n")
	if !whole || len(lines) != count || slices.Contains(lines, "") {
		return nil, fmt.Errorf("it is not %d whole lines", count)
	}
	return lines, nil
}
