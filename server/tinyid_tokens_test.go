package server

import (
	"os"
	"strings"
	"testing"
)

func TestATokenFromTinyidOpensOnlyItsTags(t *testing.T) {
	k := newKeyring(t, "admin")
	must(t, k.replace(strings.TrimSpace(readText(t, k.file.Path))+" # no line end"))
	_, _, err := AddTinyidToken(k.file.Path, "0f673adf", []string{"order"})
	must(t, err)
	must(t, k.Reload())
	s := k.serve(t)
	s.do("GET /tinyid/id/nextId?bizType=order&token=0f673adf").wantHeader("Firn-Error", "")
	s.do("GET /tinyid/id/nextId?bizType=other&token=0f673adf").wantHeader("Firn-Error", "forbidden")
	s.do("GET /id", k.bearer("admin")).wantOK()
}

func TestATokenFromTinyidSpoilsNoFile(t *testing.T) {
	for want, c := range map[string]struct {
		text string
		tags []string
	}{
		"needs a secret and a tag": {"", nil}, // which would otherwise mean every scope
		"exact name":               {"", []string{"order all"}},
		"UTF-16":                   {"\xff\xfe#\x00\n\x00", []string{"order"}},
	} {
		path := t.TempDir() + "/tokens"
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		if _, _, err := AddTinyidToken(path, "0f673adf", c.tags); err == nil || !strings.Contains(err.Error(), want) || readText(t, path) != c.text {
			t.Errorf("got %v and the file %q; want %q", err, readText(t, path), want)
		}
	}
}
