package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	requestTimeout = 2 * snowflake.MaxWait
	maxAnswerBytes = 8 << 20 // the largest batch takes about 2 MiB
)

func urlFlag() cli.Flag { return valueFlag("url", "http://"+defaultListen, "the node's `URL`") }

// remote is a node that is asked over HTTP.
type remote struct{ base *url.URL }

func (r *flagReader) remote() remote {
	return remote{read(r, "url", &url.URL{Scheme: "http", Host: defaultListen}, parseNodeURL)}
}

func parseNodeURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("want a URL such as http://" + defaultListen)
	}
	return base, nil
}

// get returns the whole body of a 200, or else an error with the node's own explanation.
func (r remote) get(ctx context.Context, route string, query url.Values) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := r.base.JoinPath(route)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s (%w): start a node with firn serve, or give --url", r.base.Redacted(), errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", target.Redacted(), err)
	}
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	var refusal struct {
		Error struct{ Code, Message string }
	}
	if json.Unmarshal(body, &refusal) != nil || refusal.Error.Code == "" {
		return nil, r.notANode(response.Status)
	}
	return nil, fmt.Errorf("%s: %s", refusal.Error.Code, refusal.Error.Message)
}

func (r remote) notANode(answer string) error {
	return fmt.Errorf("%s answered %.60q, as no firn node does: check --url", r.base.Redacted(), answer)
}
