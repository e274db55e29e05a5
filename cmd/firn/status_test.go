package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnotherServerIsNotTakenForANode(t *testing.T) {
	for _, answer := range []struct {
		status int
		body   string
	}{{200, "<html>Welcome</html>"}, {200, ""}, {200, "1\n2\n"}, {200, "{}"}, {404, "not found"}} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(answer.status)
			_, _ = io.WriteString(w, answer.body)
		}))
		url := strings.Replace(other.URL, "://", "://user:secret@", 1)
		for _, command := range []string{"next", "status"} {
			err := newApp().Run([]string{command, "--url", url})
			if err == nil || !strings.Contains(err.Error(), "check --url") || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s, answered with %v: got %v", command, answer, err)
			}
		}
		other.Close()
	}
}

func TestStatusFallsBackToReadinessWhenItIsRateLimited(t *testing.T) {
	for readyz, want := range map[int]string{http.StatusOK: "<nil>", http.StatusServiceUnavailable: "no_worker: none is free"} {
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			status, body := readyz, `{"error":{"code":"no_worker","message":"none is free"}}`
			if r.URL.Path != "/readyz" {
				status, body = http.StatusTooManyRequests, `{"error":{"code":"rate_limited","message":"slow down"}}`
			} else if status == http.StatusOK {
				body = "ready\n"
			}
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		if got := fmt.Sprint(newApp().Run([]string{"status", "--url", node.URL})); !strings.HasSuffix(got, want) {
			t.Errorf("/readyz answers %d: got %s", readyz, got)
		}
		node.Close()
	}
}
