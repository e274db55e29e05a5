//go:build unix

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/scripts/internal/harness"
)

func tryCode(t *testing.T, store []string, args ...string) result {
	t.Helper()
	return firn(t, nil, slices.Concat([]string{"code"}, args, store)...)
}

// code returns the output of a `firn code` that must succeed.
func code(t *testing.T, store []string, args ...string) string {
	t.Helper()
	return succeed(t, slices.Concat([]string{"code"}, args, store)...).stdout
}

func redeem(space, code, by string) harness.Request {
	return post("/codes/"+space+"/"+code+"/redeem?by="+by, "")
}

func choose(path, value string) harness.Request {
	return harness.Request{Method: http.MethodPut, Path: path, Body: value}
}

// states returns each exported code's state, batch and redeemer, with spaces between.
func states(t *testing.T, store []string, args ...string) map[string]string {
	t.Helper()
	byCode := map[string]string{}
	for _, row := range jsonLines(t, code(t, store, append([]string{"export", "--json"}, args...)...)) {
		byCode[row["code"]] = strings.TrimSpace(row["state"] + " " + row["batch"] + " " + row["by"])
	}
	return byCode
}

// testOneRedeemer races for 200 coupons, or with FIRN_TEST_MILLION=1 for 10,000.
func (c trio) testOneRedeemer(t *testing.T) {
	const rivals = 16
	count := 200
	if os.Getenv("FIRN_TEST_MILLION") == "1" {
		count = 10_000
	}
	createSpace(t, c.store, "race", "--length", "10")
	codes := strings.Fields(code(t, c.store, "issue", "race", "--count", fmt.Sprint(count), "--batch", "all"))
	var winners sync.Map
	c.raceUnderKills(t, 4*rivals, count*rivals, func(job int, firn *client.Client) error {
		text, by := codes[job/rivals], fmt.Sprint("order", job)
		typed := []string{text, strings.ToUpper(text), text[:5] + "-" + text[5:]}[job%3]
		_, err := firn.Codes("race").Redeem(t.Context(), typed, by)
		if errors.Is(err, client.ErrRedeemed) {
			return nil
		} else if err == nil {
			if rival, taken := winners.LoadOrStore(text, by); taken {
				t.Errorf("%s and %s both redeemed %s", rival, by, text)
			}
		}
		return err
	})
	exported := states(t, c.store, "race", "--batch", "all")
	for _, text := range codes {
		if winner, _ := winners.Load(text); exported[text] != fmt.Sprint("redeemed all ", winner) {
			t.Errorf("%s is %q, and its winner is %v", text, exported[text], winner)
		}
	}
	must(t, lacks(code(t, c.store, "list", "race", "--json"), fmt.Sprintf(`{"batch":"all","issued":%d,"redeemed":%[1]d}`, count)))
}

func (c trio) testCampaign(t *testing.T) {
	a, b := c.nodes[0], c.nodes[1]
	for kind, flags := range map[string][]string{"issued": nil, "stored": {"--value", "=1+1"}} {
		t.Run(kind, func(t *testing.T) {
			space := "shop-" + kind
			createSpace(t, c.store, space, "--kind", kind, "--length", "8", "--prefix", "c_", "--check")
			loose := issue(t, a, "/codes/"+space, "")
			got := tryCode(t, c.store, slices.Concat([]string{"issue", space, "--count", "1200", "--batch", "春"}, flags)...)
			codes := strings.Fields(got.stdout)
			if len(codes) != 1200 || strings.Contains(got.stderr, "warning") {
				t.Fatalf("%.300v", got)
			}
			ask(t, b, get("/codes/"+space+"/"+codes[0]), http.StatusOK)
			ask(t, a, redeem(space, codes[0], "o1"), http.StatusOK, `"state":"redeemed"`)
			ask(t, b, get("/codes/"+space+"/"+codes[0]), http.StatusOK, `"state":"redeemed"`, `"by":"o1"`)
			ask(t, b, redeem(space, codes[0], "o2"), http.StatusConflict, "code_redeemed")
			ask(t, a, post("/codes/"+space+"/"+loose+"/redeem", ""), http.StatusOK)
			ask(t, a, post("/codes/"+space+"/"+loose+"/redeem", ""), http.StatusConflict)

			list := filepath.Join(t.TempDir(), "leaked.txt")
			must(t, os.WriteFile(list, []byte(codes[1]+"\r\n2.3E+457\r\n"), 0o600))
			refuses(t, tryCode(t, c.store, "revoke", space, list), "nothing was revoked", "line 2")
			ask(t, b, get("/codes/"+space+"/"+codes[1]), http.StatusOK)
			must(t, os.WriteFile(list, []byte(strings.ToUpper(codes[1])+"\r\n"+codes[0]), 0o600))
			must(t, lacks(code(t, c.store, "revoke", space, list), "revoked 1 code, and left 1 redeemed code"))
			ask(t, b, redeem(space, codes[1], "o3"), http.StatusGone, "code_revoked")
			all := states(t, c.store, space)
			if got := []string{all[codes[0]], all[codes[1]], all[codes[2]], all[loose]}; !slices.Equal(got, []string{"redeemed 春 o1", "revoked 春", "live 春", "redeemed"}) {
				t.Errorf("the states are %q", got)
			}

			// An export is a list to revoke too.
			must(t, os.WriteFile(list, []byte(strings.Join(strings.SplitN(code(t, c.store, "export", space, "--batch", "春"), "\n", 5)[:4], "\n")), 0o600))
			must(t, lacks(code(t, c.store, "revoke", space, list), "revoked "))
			must(t, lacks(code(t, c.store, "revoke", space, "--batch", "春"), "revoked 1,199 codes, and left 1 redeemed code"))
			ask(t, a, get("/codes/"+space+"/"+codes[1199]), http.StatusGone, "code_revoked")
			ask(t, b, redeem(space, codes[0], "o1"), http.StatusOK)
			refuses(t, tryCode(t, c.store, "revoke", space, "--batch", "autumn"), "none of that name")
			must(t, lacks(tryCode(t, c.store, "list", "--json").stdout, `"batched":1200,"redeemed":2}`))
			keepAskingFor(t, b, get("/status"), http.StatusOK, `"batched":1200,"redeemed":2}`)
		})
	}
}

func (c trio) testChosenNames(t *testing.T) {
	a, b := c.nodes[0], c.nodes[1]
	createSpace(t, c.store, "go", "--kind", "stored", "--cooldown", "0s")
	ask(t, b, get("/s/go/summer-sale"), http.StatusBadRequest)
	ask(t, a, choose("/codes/go/Summer-Sale", "https://example.com/sale"), http.StatusCreated, "summer-sale\n")
	for _, path := range []string{"summer-sale", "SUMMER-SALE/", "summer-sale).", "summer-sale%E3%80%82"} {
		if got := ask(t, b, get("/s/go/"+path), http.StatusFound).Header.Get("Location"); got != "https://example.com/sale" {
			t.Errorf("%s leads to %s", path, got)
		}
	}
	ask(t, b, get("/s/go/winter-sale"), http.StatusNotFound, "unknown_code")
	ask(t, b, choose("/codes/go/summer-sale", "other"), http.StatusConflict, "name_taken")
	ask(t, b, choose("/codes/go/abc-def", "other"), http.StatusConflict, "could issue")
	ask(t, b, choose("/codes/go/sale.", "other"), http.StatusBadRequest)
	ask(t, b, remove("/codes/go/summer-sale"), http.StatusNoContent)
	ask(t, a, get("/s/go/summer-sale"), http.StatusGone, "code_revoked")
	ask(t, b, choose("/codes/go/summer-sale?ttl=1ms", "again"), http.StatusCreated)
	keepAskingFor(t, a, get("/codes/go/summer-sale"), http.StatusGone, "code_expired")

	firn, err := client.New(client.Config{URLs: []string{a.Address()}})
	must(t, err)
	defer firn.Close()
	must(t, firn.Codes("go").Choose(t.Context(), "welcome10", "10%", 0))
	if got, err := firn.Codes("go").Redeem(t.Context(), "WELCOME10", "o 1"); err != nil || got.Value != "10%" || got.By != "o 1" || got.RedeemedAt.IsZero() {
		t.Errorf("redeeming a name gave %+v, %v", got, err)
	}
	ask(t, b, remove("/codes/go/welcome10"), http.StatusNoContent)
	ask(t, b, choose("/codes/go/welcome10", "20%"), http.StatusConflict, "name_taken")
	if all := states(t, c.store, "go"); len(all) != 2 || all["summer-sale"] != "expired" || all["welcome10"] != "redeemed  o 1" {
		t.Errorf("the export has %q", all)
	}
}

// testUsedCodesAreNotReused fills a space, and ends a redeemed, a batched and a plain code.
func (c trio) testUsedCodesAreNotReused(t *testing.T) {
	a := c.nodes[0]
	createSpace(t, c.store, "full", "--kind", "stored", "--length", "3", "--cooldown", "0s")
	batched := strings.TrimSpace(code(t, c.store, "issue", "full", "--count", "1", "--batch", "b"))
	tag(t, c.store, "advance", "firn.code.full", "--to", "32760")
	redeemed, plain := issue(t, a, "/codes/full", "v"), issue(t, a, "/codes/full", "v")
	ask(t, a, redeem("full", redeemed, "o1"), http.StatusOK)
	for _, ended := range []string{batched, redeemed, plain} {
		ask(t, a, remove("/codes/full/"+ended), http.StatusNoContent)
	}
	var later []string
	for range 10 {
		if answer, err := tryAsk(t, a, post("/codes/full", "new"), http.StatusOK); err == nil {
			later = append(later, strings.TrimSpace(string(answer.Body)))
		}
	}
	if len(later) == 0 || later[len(later)-1] != plain || slices.Contains(later, batched) || slices.Contains(later, redeemed) {
		t.Errorf("after %s, %s and %s ended, the space gave %v", batched, redeemed, plain, later)
	}
	ask(t, a, get("/codes/full/"+batched), http.StatusGone)
}

// testInterruptedIssue kills a command that is stuck on its output, with part of its codes stored.
func (c trio) testInterruptedIssue(t *testing.T) {
	createSpace(t, c.store, "cut", "--kind", "stored", "--length", "13")
	command := binary(t).Command(slices.Concat([]string{"code", "issue", "cut", "--count", "30000", "--batch", "b"}, c.store)...)
	out, err := command.StdoutPipe()
	must(t, errors.Join(err, command.Start()))
	first, err := bufio.NewReader(out).ReadString('\n')
	must(t, errors.Join(err, command.Process.Kill()))
	_ = command.Wait() // it was killed

	code(t, c.store, "revoke", "cut", "--batch", "b")
	ask(t, c.nodes[0], get("/codes/cut/"+strings.TrimSpace(first)), http.StatusGone)
	for text, state := range states(t, c.store, "cut") {
		if state != "revoked b" {
			t.Fatalf("%s is %s", text, state)
		}
	}
}

// testLostCoupons loses a space's first redemption, a name and a batch that a command issued.
func testLostCoupons(t *testing.T, start startServer) {
	pair := storetest.NewPair(t, start)
	f := newFleet(t, shortGrace, databaseOf(t, pair)...)
	a, b := f.start("a"), f.start("b")
	coupon := issue(t, a, "/codes/invites", "")

	must(t, pair.BeginLoss())
	ask(t, a, redeem("invites", coupon, "o1"), http.StatusOK)
	ask(t, a, choose("/codes/links/summer-sale", "https://example.com/"), http.StatusCreated)
	batch := func() { // far more than the margin by which a counter jumps
		f.history.addValues("issued codes", strings.Fields(code(t, f.store, "issue", "invites", "--count", "50000", "--batch", "b")))
	}
	batch()
	a.kill() // so that its note is the only witness
	must(t, pair.Failover())
	must(t, a.Start(bounded(t)))
	keepAskingFor(t, b, redeem("invites", coupon, "o2"), http.StatusConflict, "code_redeemed")
	ask(t, b, redeem("invites", coupon, "o1"), http.StatusOK) // which o2 has not taken meanwhile
	f.awaitRecovery(a, b)
	ask(t, b, get("/s/links/summer-sale"), http.StatusFound)
	batch()
}

func testCouponsAreMovedAndImported(t *testing.T, postgres, cache *storetest.Database) {
	from, moved, backup := []string{"--db", postgres.NewURL(t)}, []string{"--db", cache.NewURL(t)}, filepath.Join(t.TempDir(), "backup")
	createSpace(t, from, "coupons", "--prefix", "c_", "--check")
	createSpace(t, from, "go", "--kind", "stored")
	codes := strings.Fields(code(t, from, "issue", "coupons", "--count", "3", "--batch", "b"))
	n := newNode(t, "a", from...).start()
	ask(t, n, redeem("coupons", codes[0], "o1"), http.StatusOK)
	ask(t, n, choose("/codes/go/summer-sale", "https://example.com/"), http.StatusCreated)
	n.stop()

	restored := []string{"--db", "sqlite://" + filepath.Join(t.TempDir(), "restored.db")}
	succeed(t, slices.Concat([]string{"store", "move", "--to-db", moved[1]}, from)...)
	succeed(t, slices.Concat([]string{"store", "export", backup}, moved)...)
	succeed(t, slices.Concat([]string{"store", "import", backup}, restored)...)
	if plan := succeed(t, slices.Concat([]string{"store", "recover", "--yes", "--gap", "100", "--failover-grace", "1s"}, restored)...); strings.Contains(plan.stdout, "records") {
		t.Errorf("the plan shows a hidden tag:\n%s", plan.stdout)
	}
	must(t, lacks(code(t, restored, "list", "coupons", "--json"), `"issued":3,"redeemed":1`))
	n = newNode(t, "b", restored...)
	must(t, n.Start(bounded(t)))
	keepAskingFor(t, n, redeem("coupons", codes[1], "o2"), http.StatusOK)
	ask(t, n, redeem("coupons", codes[0], "o2"), http.StatusConflict)
	ask(t, n, get("/s/go/summer-sale"), http.StatusFound)
}

func TestAMillionCouponsInLittleMemory(t *testing.T) {
	needMillion(t)
	for kind, store := range map[string]string{"issued": storetest.NewPostgres(t).NewURL(t), "stored": "sqlite://" + t.TempDir() + "/firn.db"} {
		createSpace(t, []string{"--db", store}, "coupons", "--kind", kind, "--length", "10")
		for _, job := range [][]string{{"issue", "--count", "1000000"}, {"export"}, {"revoke"}} {
			command := binary(t).Command(slices.Concat([]string{"code"}, job, []string{"coupons", "--batch", "b", "--db", store})...)
			output := runWithin(t, 100, kind+" "+job[0], command)
			if !strings.Contains(output, "1,000,000 codes") && strings.Count(output, ",live,b,") != 1_000_000 {
				t.Errorf("%v printed %.200s", job, output)
			}
		}
	}
}
