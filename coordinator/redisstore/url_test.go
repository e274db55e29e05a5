package redisstore

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

const secret = "hunter2"

func wantDiscreet(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), secret) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want one with %q and no password", err, cause)
	}
}

func TestAddress(t *testing.T) {
	for text, want := range map[string]string{
		"redis://Cache":                                         "redis://cache:6379/0",
		"redis://:hunter2@cache:06379/":                         "redis://cache:6379/0",
		"rediss://firn:hunter2@[::1]:6380/3":                    "rediss://[::1]:6380/3",
		"redis+sentinel://:hunter2@Two:5000,[::1],one/ids":      "redis+sentinel://[::1]:26379,one:26379,two:5000/ids/0",
		"rediss+sentinel://one/ids/3?sentinel_password=hunter2": "rediss+sentinel://one:26379/ids/3",
	} {
		got, err := parseURL(text)
		if err != nil || got.address != want || got.useTLS != strings.HasPrefix(text, "rediss") {
			t.Errorf("%s gave %+v and error %v, want %q", text, got, err, want)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for text, cause := range map[string]string{
		"redis://:hunter2%zz@cache":                          "cannot be parsed",
		"redis://firn:hunter2":                               "cannot be parsed",
		"redis://firn:1/hunter2@cache":                       "database number",
		"redis://hunter2:1#x@cache":                          "parameters",
		"redis://cache?password=hunter2":                     "parameters",
		"redis://:hunter2@":                                  "no host",
		"redis://:hunter2@cache:70000":                       "port",
		"redis://:hunter2@cache/-1":                          "database number",
		"hunter2://cache":                                    "scheme",
		"redis+sentinel://:hunter2@one,two":                  "name by which",
		"redis+sentinel://:hunter2@one,/ids":                 "no host",
		"redis+sentinel://firn:hunter2/ids":                  "cannot be parsed",
		"redis+sentinel://firn:1/hunter2@one/0":              "cannot be parsed",
		"redis+sentinel://one/ids?password=hunter2":          "only parameters",
		"redis+sentinel://one/ids&sentinel_password=hunter2": "name by which",
		"redis+sentinel://one/ids/hunter2":                   "database number",
	} {
		_, err := parseURL(text)
		wantDiscreet(t, err, cause)
	}
}

func testPasswords(t *testing.T, server *storetest.Database) {
	address := server.NewURL(t)
	s := openEdited(t, address, func(u *url.URL) { u.User = url.UserPassword("", secret) })
	_, err := s.Now(t.Context())
	wantDiscreet(t, err, "WRONGPASS")
	_, err = s.Risks(t.Context())
	wantDiscreet(t, err, "WRONGPASS")

	// A Redis whose AUTH was renamed answers it like any unknown command.
	echo := open(t, address).client.Do(t.Context(), "no-such-auth", secret).Err()
	if echo == nil || !strings.Contains(echo.Error(), secret) {
		t.Fatal(errors.Join(errors.New("want a reply that quotes the arguments"), echo))
	}
	wantDiscreet(t, s.explain(echo), "unknown command")
}
