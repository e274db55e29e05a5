package main

import (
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
