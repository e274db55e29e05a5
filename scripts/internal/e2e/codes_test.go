//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/scripts/internal/harness"
)

// storedKey reads a space's secret from the store, and returns the whole definition too.
func storedKey(t *testing.T, catalog shortcode.Catalog, space string) (key, definition []byte) {
	t.Helper()
	definition, err := catalog.SpaceDefinition(bounded(t), space)
	must(t, err)
	var fields struct{ Key string }
	must(t, json.Unmarshal(definition, &fields))
	key, err = hex.DecodeString(fields.Key)
	if err != nil || len(key) != 16 {
		t.Fatalf("the key of %s has %d bytes: %v", space, len(key), err)
	}
	return key, definition
}

// codeOf returns the code that a number has in a space with the default format.
func codeOf(t *testing.T, key []byte, number int64) string {
	t.Helper()
	codec, err := shortcode.NewCodec(shortcode.Format{Scheme: shortcode.SchemeKeyed, Length: 6, Key: shortcode.KeyOf([16]byte(key))})
	must(t, err)
	code, err := codec.Encode(number)
	must(t, err)
	return code
}

func (c trio) testResolve(t *testing.T) {
	createSpace(t, c.store, "invites")
	createSpace(t, c.store, "orders", "--kind", "encoded", "--length", "13", "--check", "--prefix", "v2")
	code := issue(t, c.nodes[0], "/codes/invites", "")
	encoded := strings.TrimSpace(string(ask(t, c.nodes[0], get("/codes/orders/encode/924365445136396295"), http.StatusOK).Body))
	key, _ := storedKey(t, openSource(t, c.store), "invites")
	for _, n := range c.nodes {
		ask(t, n, get("/codes/invites/"+strings.ToUpper(code[:3]+"-"+code[3:])), http.StatusOK, `"code":"`+code+`"`)
		ask(t, n, get("/codes/invites/"+codeOf(t, key, 1_000_000)), http.StatusNotFound, "unknown_code")
		ask(t, n, get("/codes/orders/"+encoded), http.StatusOK, `"number":"924365445136396295"`)
	}
	ask(t, c.nodes[0], get("/seq/"+shortcode.CounterPrefix+"invites"), http.StatusNotFound)
}

func (c trio) testNoDatabase(t *testing.T) {
	wantOneComplaint(t, firn(t, nil, append([]string{"code", "create", "links", "--kind", "stored"}, c.store...)...), 2, "--db")
	ask(t, c.nodes[0], post("/once/pay/1", ""), http.StatusNotImplemented, "--db")
	ask(t, c.nodes[0], keyed(get("/id"), "k"), http.StatusNotImplemented, "--db")
}

func (c trio) testStoredCodes(t *testing.T) {
	createSpace(t, c.store, "links", "--kind", "stored")
	link := "http://" + c.nodes[0].Address() + "/healthz"
	code, brief := issue(t, c.nodes[0], "/codes/links", link), issue(t, c.nodes[1], "/codes/links?ttl=50ms", link)
	key, _ := storedKey(t, openSource(t, c.store), "links")
	for _, n := range c.nodes {
		ask(t, n, get("/codes/links/"+code), http.StatusOK, `"value":"`+link+`"`)
		if got := ask(t, n, get("/s/links/"+code), http.StatusFound).Header.Get("Location"); got != link {
			t.Errorf("%s redirects to %q", n.Name, got)
		}
		ask(t, n, get("/codes/links/"+codeOf(t, key, 1_000_000)), http.StatusNotFound, "unknown_code")
	}
	ask(t, c.nodes[2], remove("/codes/links/"+code), http.StatusNoContent)
	keepAskingFor(t, c.nodes[0], get("/codes/links/"+brief), http.StatusGone)
	for _, n := range c.nodes {
		for _, route := range []string{"/codes/links/", "/s/links/"} {
			ask(t, n, get(route+code), http.StatusGone, "revoked")
			ask(t, n, get(route+brief), http.StatusGone, "expired")
		}
	}
}

// testCooldown skips to the end of its spaces, as only a full one reuses codes.
func (c trio) testCooldown(t *testing.T) {
	revokeInFullSpace := func(space string, cooldown time.Duration) (code string, notBefore time.Time) {
		createSpace(t, c.store, space, "--kind", "stored", "--length", "3", "--cooldown", cooldown.String())
		code = issue(t, c.nodes[0], "/codes/"+space, "old")
		tag(t, c.store, "advance", shortcode.CounterPrefix+space, "--to", fmt.Sprint(threeCharacterCodes))
		ask(t, c.nodes[1], post("/codes/"+space, "new"), http.StatusConflict, "space_exhausted")
		notBefore = time.Now().Add(cooldown).Truncate(time.Millisecond)
		ask(t, c.nodes[2], remove("/codes/"+space+"/"+code), http.StatusNoContent)
		return code, notBefore
	}
	resting, _ := revokeInFullSpace("slow", time.Hour)
	code, notBefore := revokeInFullSpace("quick", 300*time.Millisecond)
	keepAskingFor(t, c.nodes[1], post("/codes/quick", "new"), http.StatusOK, code)
	if early := time.Until(notBefore); early > 0 {
		t.Errorf("the code came back %s early", early)
	}
	ask(t, c.nodes[0], get("/codes/quick/"+code), http.StatusOK, `"value":"new"`)
	ask(t, c.nodes[1], post("/codes/slow", "new"), http.StatusConflict, "space_exhausted")
	ask(t, c.nodes[0], get("/codes/slow/"+resting), http.StatusGone)
}

// testSecretKey uses every route and listing, also in ways that fail, on a node that logs all it can.
func (c trio) testSecretKey(t *testing.T) {
	kinds := []string{"issued", "encoded"}
	if c.hasDatabase() {
		kinds = append(kinds, "stored")
	}
	var seen bytes.Buffer
	var keys [][]byte
	catalog := openSource(t, c.store)
	n := newNode(t, "talkative", slices.Concat(c.store, []string{"--log-level", "debug", "--access-log"})...).start()
	record := func(requests ...harness.Request) {
		for _, request := range requests {
			answer, err := n.Do(t.Context(), request)
			must(t, err)
			fmt.Fprintf(&seen, "%v %s\n", answer.Header, answer.Body)
		}
	}
	for _, kind := range kinds {
		fmt.Fprintln(&seen, createSpace(t, c.store, kind, "--kind", kind))
		key, _ := storedKey(t, catalog, kind)
		keys = append(keys, key)
		space, code := "/codes/"+kind, codeOf(t, key, 0)
		record(post(space, ""), post(space+"?format=json&count=3", ""), post(space+"?ttl=1h", "value"), get(space),
			get(space+"/"+code), get(space+"/wrong!"), get(space+"/encode/0"), get(space+"/encode/99999999999"),
			get("/s/"+kind+"/"+code), remove(space+"/"+code), get(space+"/"+code), get("/seq/"+shortcode.CounterPrefix+kind))
		if kind == "encoded" { // which shows that this is the key in use
			ask(t, n, get(space+"/encode/0"), http.StatusOK, code)
		}
	}
	record(get("/status"), get("/metrics"), get("/"), get("/openapi.json"))
	list := func(commands ...string) {
		for _, command := range commands {
			fmt.Fprintln(&seen, firn(t, nil, append(strings.Fields(command), c.store...)...))
		}
	}
	list("code list", "code list --json", "code create issued", "tag list", "tag list --json", "workers --json")
	fmt.Fprintln(&seen, succeed(t, "status", "--url", n.Address()))

	// An error about a definition is the likeliest place to quote it.
	_, definition := storedKey(t, catalog, "issued")
	must(t, catalog.CreateTag(bounded(t), segment.Tag{Name: shortcode.CounterPrefix + "torn", Step: 1, Delta: 1}))
	must(t, catalog.CreateSpace(bounded(t), "torn", definition[:len(definition)-1]))
	record(post("/codes/torn", ""))
	list("code list")

	n.stop()
	for _, node := range append([]*node{n}, c.nodes...) {
		fmt.Fprintln(&seen, node.logged(""))
	}
	must(t, lacks(seen.String(), `"route":"/codes/{space}"`, `"space":"issued"`, "torn is damaged"))
	for _, key := range keys {
		for _, form := range spellings(key) {
			if strings.Contains(seen.String(), form) {
				t.Errorf("a key appears as %q", form)
			}
		}
	}
}

// spellings has a key raw, as a Go slice and in hex, and those bytes and that hex in base64. Base64
// depends on what comes before and after, so it has the middle at each of the three alignments.
func spellings(key []byte) []string {
	digits := hex.EncodeToString(key)
	forms := []string{string(key), fmt.Sprintf("%d", key), digits, strings.ToUpper(digits)}
	for _, data := range [][]byte{key, []byte(digits)} {
		for skip := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString(data[skip:skip+12]), base64.URLEncoding.EncodeToString(data[skip:skip+12]))
		}
	}
	return forms
}

func TestBlocklistChangesWhatIsIssuedAndNotWhatResolves(t *testing.T) {
	t.Parallel()
	store, words := []string{"--db", "sqlite://" + t.TempDir() + "/firn.db"}, filepath.Join(t.TempDir(), "words.txt")
	createSpace(t, store, "known", "--scheme", "t3", "--kind", "encoded")
	createSpace(t, store, "filtered", "--scheme", "t3")
	plain := newNode(t, "plain", store...).start()
	first, second := ask(t, plain, get("/codes/known/encode/0"), http.StatusOK).Body, ask(t, plain, get("/codes/known/encode/1"), http.StatusOK).Body
	must(t, os.WriteFile(words, first, 0o600))

	n := newNode(t, "filtering", append(store, "--blocklist", words)...).start()
	ask(t, n, post("/codes/filtered", ""), http.StatusOK, string(second))
	ask(t, n, get("/codes/filtered/"+strings.TrimSpace(string(first))), http.StatusOK, `"number":"0"`)
}
