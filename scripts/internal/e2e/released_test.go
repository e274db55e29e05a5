//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firn-id/firn/scripts/internal/harness"
)

var buildReleased = sync.OnceValues(func() (harness.Binary, error) {
	return harness.BuildReleased(context.Background(), buildDir)
})

// released returns the binary of the last release.
func released(t *testing.T) harness.Binary {
	t.Helper()
	program, err := buildReleased()
	must(t, err)
	return program
}

// succeedWith is succeed for a given binary, and returns the output.
func succeedWith(t *testing.T, program harness.Binary, args ...string) string {
	t.Helper()
	got := runCommand(t, program, nil, args...)
	if got.code != 0 {
		t.Fatalf("%s %v: %+v", program, args, got)
	}
	return got.stdout
}

var (
	helpHeading  = regexp.MustCompile(`^[A-Z ]+:$`)
	flagOrEnvVar = regexp.MustCompile(`(^|, )--?[a-z][a-z-]*|\[\$FIRN_[A-Z_]+\]$`)
)

// commandLines lists, from the help, every command under a path, and each with every flag and variable.
func commandLines(t *testing.T, program harness.Binary, path ...string) []string {
	t.Helper()
	command := strings.Join(slices.Concat([]string{"firn"}, path), " ")
	found, section := []string{command}, ""
	for line := range strings.Lines(succeedWith(t, program, slices.Concat(path, []string{"--help"})...)) {
		switch line = strings.TrimSpace(line); {
		case helpHeading.MatchString(line):
			section = line
		case section == "COMMANDS:" && line != "" && !strings.HasSuffix(line, ":"): // a colon ends a category's name
			found = append(found, commandLines(t, program, slices.Concat(path, strings.Fields(line)[:1])...)...)
		case strings.HasSuffix(section, "OPTIONS:"):
			for _, name := range flagOrEnvVar.FindAllString(line, -1) {
				found = append(found, command+" "+strings.Trim(name, ", []"))
			}
		}
	}
	return found
}

func TestReleasedCommandsAndFlagsStillExist(t *testing.T) {
	t.Parallel()
	before, now := commandLines(t, released(t)), commandLines(t, binary(t))
	must(t, lacks(strings.Join(before, "\n"), "firn -v", "firn serve --lease", "firn tag create $FIRN_STRICT", "firn workers release"))
	for _, line := range before {
		if !slices.Contains(now, line) {
			t.Errorf("%q is gone", line)
		}
	}
}

// routes lists the methods and paths in a node's OpenAPI document, such as "GET /seq/{tag}".
func routes(t *testing.T, n *node) (found []string) {
	t.Helper()
	var document struct{ Paths map[string]map[string]any }
	must(t, json.Unmarshal(ask(t, n, get("/openapi.json"), http.StatusOK).Body, &document))
	for path, item := range document.Paths {
		for _, method := range []string{"get", "head", "post", "put", "delete"} {
			if item[method] != nil {
				found = append(found, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return found
}

func TestReleasedRoutesStillExist(t *testing.T) {
	t.Parallel()
	flags := []string{"--code-miss-limit", "none"}
	old, today := newNode(t, "old", flags...), newNode(t, "today", flags...).start()
	old.Use(released(t))
	before, now := routes(t, old.start()), routes(t, today)
	must(t, lacks(strings.Join(before, "\n"), "GET /id", "DELETE /once/{scope}/{key}", "GET /tinyid/id/nextId"))
	for _, route := range before {
		if !slices.Contains(now, route) {
			t.Errorf("%s is gone from /openapi.json", route)
		}
		method, path, _ := strings.Cut(route, " ")
		request := harness.Request{Method: method, Path: regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1")}
		want, err := old.Do(t.Context(), request)
		must(t, err)
		// A missing route and an unknown tag are both 404, so compare the error's code too.
		errorCode := regexp.MustCompile(`^\{"error":\{"code":"\w+"`).Find(want.Body)
		if _, err := tryAsk(t, today, request, want.HTTPStatus, string(errorCode)); err != nil {
			t.Error(err)
		}
	}
}
