package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	utf "golang.org/x/text/encoding/unicode"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/auth"
)

// keyring is a tokens file, with the secrets of its tokens.
type keyring struct {
	*Tokens
	lines, secrets map[string]string
}

// newKeyring makes a token of each text such as "web ids seq:order".
func newKeyring(tb testing.TB, tokens ...string) keyring {
	tb.Helper()
	k := keyring{&Tokens{auth.File{Path: filepath.Join(tb.TempDir(), "tokens")}}, map[string]string{}, map[string]string{}}
	var file strings.Builder
	for _, text := range tokens {
		words := strings.Fields(text)
		line, secret, err := NewToken(words[0], words[1:])
		must(tb, err)
		k.lines[words[0]], k.secrets[words[0]] = line, secret
		file.WriteString(line + "\n")
	}
	must(tb, k.replace(file.String()))
	return k
}

func (k keyring) replace(text string) error {
	if err := os.WriteFile(k.file.Path, []byte(text), 0o600); err != nil {
		return err
	}
	return k.Reload()
}

func (k keyring) bearer(name string) string { return "Authorization: Bearer " + k.secrets[name] }

func (k keyring) serve(t *testing.T) *testServer {
	s := bind(t)
	s.options.Tokens, s.options.AccessLog = k.Tokens, true
	return s.runOn(stocked(t).backend(t))
}

func TestTokensFileAsEditorsSaveIt(t *testing.T) {
	k := newKeyring(t, "web ids seq:a:b", "root")
	plain := "# ours\n\n" + k.lines["web"] + " # until May\n" + k.lines["root"] + "\n"
	wide, err := utf.UTF16(utf.LittleEndian, utf.UseBOM).NewEncoder().String(plain)
	must(t, err)
	for _, text := range []string{
		plain, wide, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		strings.ReplaceAll(plain, " ", "\t\u00a0"), strings.ReplaceAll(plain, "ids ", "ids,"), strings.TrimSpace(plain),
	} {
		must(t, k.replace(text))
		web, root := k.file.Find([]byte(k.secrets["web"])), k.file.Find([]byte(k.secrets["root"]))
		if web == nil || root == nil || !web.Has(auth.IDs) || web.Has(auth.Any&^auth.IDs) || !web.HasOn("a:b", auth.Seq) || web.HasOn("a:b", auth.Any&^auth.Seq) || !root.Has(auth.Once) {
			t.Errorf("%q: got %v and %v", text, web, root)
		}
	}
}

func TestBadTokensFileKeepsTheOldTokens(t *testing.T) {
	k := newKeyring(t, "web ids", "other ids")
	line, secret := k.lines["web"], k.secrets["web"]
	for bad, want := range map[string]string{
		secret:                                  "line 3: want a name",
		secret + " a b":                         "line 3: the name",
		"web " + secret + " ids":                "line 3: the hash",
		"web " + "v1:sha256:" + secret + " ids": "line 3: the hash",
		line + " " + secret:                     "line 3: scope 2",
		line + " ids:order":                     "line 3: scope 2",
		line + " seq:":                          "exact name",
		line + " codes:*":                       "exact name",
		line + line:                             "line 3: scope 1",
		strings.TrimSuffix(line, " ids"):        "one or more scopes",
		strings.Replace(line, "v1:", "v2:", 1):  "upgrade",
		k.lines["other"]:                        "same hash",
		strings.Repeat("#", 4<<20):              "over 4 MiB",
	} {
		err := k.replace(k.lines["other"] + "\r\n\r\n" + bad)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret[:16]) {
			t.Errorf("%.200q: got %v, want %q", bad, err, want)
		}
	}
	if k.replace("") == nil || k.file.Find([]byte(secret)) == nil {
		t.Error("an empty or bad file took effect")
	}
	if _, err := LoadTokens(k.file.Path + ".missing"); err == nil {
		t.Error("a missing file was accepted")
	}
}

func TestNewTokenRefusesWhatWouldChangeTheLine(t *testing.T) {
	for name, scope := range map[string]string{"": "ids", "a b": "ids", "#a": "ids", "a": "seq:a all", "b": "once:a\nb", "c": "", "d": "admin"} {
		if line, _, err := NewToken(name, []string{scope}); err == nil {
			t.Errorf("got %q", line)
		}
	}
}

func TestReloadReachesOpenConnections(t *testing.T) {
	k := newKeyring(t, "web ids")
	text := request("GET /id", k.bearer("web"))
	c := k.serve(t).send(text)
	c.receive("GET").wantOK()
	must(t, k.replace(strings.Replace(k.lines["web"], " ids", " monitor", 1)))
	c.next(text).wantError(403, errcode.Forbidden, "scope ids")
	must(t, k.replace("# nobody"))
	c.next(text).wantError(401, errcode.Unauthorized, "not known")
}

// next sends another request on the same connection.
func (c *client) next(text string) answer {
	c.t.Helper()
	_, err := c.Write([]byte(text))
	must(c.t, err)
	return c.receive("GET")
}
