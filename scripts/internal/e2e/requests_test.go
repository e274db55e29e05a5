//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func get(path string) harness.Request { return harness.Request{Method: http.MethodGet, Path: path} }
func remove(path string) harness.Request {
	return harness.Request{Method: http.MethodDelete, Path: path}
}

func post(path, body string) harness.Request {
	return harness.Request{Method: http.MethodPost, Path: path, Body: body}
}

func finishClaim(path, token, result string) harness.Request {
	return harness.Request{Method: http.MethodPut, Path: path + "?token=" + token, Body: result}
}

func keyed(request harness.Request, key string) harness.Request {
	request.Header = http.Header{"Idempotency-Key": {key}}
	return request
}

// tryAsk returns an error unless the answer has the status, and the words in its body.
func tryAsk(t *testing.T, n *node, request harness.Request, status int, words ...string) (harness.Answer, error) {
	answer, err := n.Do(t.Context(), request)
	switch {
	case err != nil:
		return answer, err
	case answer.HTTPStatus != status:
		return answer, fmt.Errorf("%s answered %+v with %d %.300s; want %d", n.Name, request, answer.HTTPStatus, answer.Body, status)
	}
	return answer, lacks(string(answer.Body), words...)
}

func ask(t *testing.T, n *node, request harness.Request, status int, words ...string) harness.Answer {
	t.Helper()
	answer, err := tryAsk(t, n, request, status, words...)
	must(t, err)
	return answer
}

// keepAskingFor repeats a request until it gets the status and the words.
func keepAskingFor(t *testing.T, n *node, request harness.Request, status int, words ...string) (answer harness.Answer) {
	t.Helper()
	must(t, storetest.Until(bounded(t), func() (err error) {
		answer, err = tryAsk(t, n, request, status, words...)
		return err
	}))
	return answer
}

func createSpace(t *testing.T, store []string, args ...string) result {
	t.Helper()
	return succeed(t, slices.Concat([]string{"code", "create"}, args, store)...)
}

// issue returns one new code.
func issue(t *testing.T, n *node, path, value string) string {
	t.Helper()
	return strings.TrimSpace(string(ask(t, n, post(path, value), http.StatusOK).Body))
}

// claim returns the token of a claim that must win.
func claim(t *testing.T, n *node, path string) string {
	t.Helper()
	return tokenOf(t, ask(t, n, post(path, ""), http.StatusCreated))
}

func tokenOf(t *testing.T, answer harness.Answer) string {
	t.Helper()
	var claimed struct{ Token string }
	must(t, json.Unmarshal(answer.Body, &claimed))
	return claimed.Token
}
