package main

import (
	"io"
	"net/http"
	"strings"
)

// readinessFallback answers a request for /status from /readyz, which is always open, when the
// node wants a token and none was given, or limits the rate. A health check then needs no secret.
type readinessFallback struct {
	next   http.RoundTripper
	notify func(message string)
}

func (f readinessFallback) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusUnauthorized && request.Header.Get("Authorization") == "":
		f.notify("showing readiness only; for the rest, give a token in " + tokenVariable + " or --token-file")
	case response.StatusCode == http.StatusTooManyRequests:
		f.notify("showing readiness only, as the node limits the rate of requests")
	default:
		return response, nil
	}
	_ = response.Body.Close() // it was not read, so nothing can be lost

	probe := request.Clone(request.Context())
	probe.URL = request.URL.JoinPath("..", "readyz")
	if response, err = f.next.RoundTrip(probe); err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	const ready = "ready\n"
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(len(ready))+1))
	if err != nil {
		return nil, err
	}
	report := "" // which the client refuses as not a node's answer
	if string(body) == ready {
		report = `{"ready":true,"state":"ready"}` + "\n"
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{}, Request: request,
		Body: io.NopCloser(strings.NewReader(report)), ContentLength: int64(len(report)),
	}, nil
}
