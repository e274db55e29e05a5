package server

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// wholeNode has the stored space "link" and the keyed tag "invoice", with all that a cluster adds to them.
func wholeNode(t *testing.T) Backend {
	stores, err := cluster.Open(cluster.Config{Database: "sqlite://" + filepath.Join(t.TempDir(), "firn.db")})
	must(t, err)
	t.Cleanup(func() { must(t, stores.Close()) })
	must(t, stores.CreateSpace(t.Context(), space("link", shortcode.KindStored, 6)))
	must(t, stores.Tags().CreateSerial(t.Context(), serial.Definition{Name: "invoice", Format: "{key}-{n}", Keyed: true, Step: 1}))
	node, err := stores.Join(cluster.NodeConfig{IDs: coordinator.DefaultConfig()})
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	must(t, node.IDs.WaitReady(t.Context()))
	return Backend{IDs: node.IDs, Counters: node.Counters, Serials: node.Serials, Codes: node.Codes, Once: node.Keys}
}

func TestALinkSurvivesThePunctuationAfterIt(t *testing.T) {
	s := stocked(t).serve(t)
	code := s.upload("POST /codes/link", "https://example.com/").line()
	for range 5 { // more than the allowance of wrong guesses
		for _, after := range []string{
			"/", ".", ",", ")", "%E3%80%82", ").", "!", "%3F", "%22", "%3E", "%EF%BC%89%EF%BC%8C",
			url.PathEscape("，快来看"), url.PathEscape("❤️"),
		} {
			s.do("GET /s/link/" + code + after).wantStatus(302)
		}
	}
}

func TestAVoucherLooksUnknownAsALink(t *testing.T) {
	s := stocked(t).serve(t)
	voucher, unknown := s.upload("POST /codes/link", "10% off").line(), s.do("GET /s/link/aaaaaa")
	for range 19 {
		if got := s.do("GET /s/link/" + voucher); got.status != unknown.status || got.body != unknown.body {
			t.Fatalf("a voucher gives %s, and an unknown code %s", got.body, unknown.body)
		}
	}
	s.do("GET /s/link/" + voucher).wantStatus(429)
}

func TestCodesThatHaveEndedAreNoWrongGuesses(t *testing.T) {
	s := bind(t).runOn(wholeNode(t))
	revoked, redeemed := s.upload("POST /codes/link", "a").line(), s.upload("POST /codes/link", "b").line()
	s.do("DELETE /codes/link/" + revoked).wantStatus(204)
	s.do("POST /codes/link/" + redeemed + "/redeem?by=1").wantOK()
	for range 30 {
		s.do("GET /codes/link/" + revoked).wantStatus(410)
		s.do("POST /codes/link/" + redeemed + "/redeem?by=2").wantStatus(409)
	}
	s.do("POST /codes/link/"+redeemed+"/redeem?by=").wantError(400, errcode.BadRequest, "by is empty")
}

func TestTokensHaveAnAllowanceOfTheirOwn(t *testing.T) {
	k := newKeyring(t, "shop codes")
	s := k.serve(t)
	for range 100 {
		s.do("GET /codes/invite/x", k.bearer("shop")).wantStatus(400)
	}
}

// frozenCounters fails every read of a counter once it is frozen.
type frozenCounters struct{ *faultyStore }

func (f frozenCounters) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	if err := f.before(ctx, "UpdateTag"); err != nil {
		return err
	}
	return f.Store.UpdateTag(ctx, name, update)
}

func TestWrongGuessesCountWhileTheStoreIsDown(t *testing.T) {
	store := stocked(t)
	codes := shortcode.NewService(frozenCounters{store}, shortcode.Config{})
	t.Cleanup(codes.Close)
	s := bind(t).runOn(Backend{IDs: startNode(t), Codes: codes})
	right := s.do("POST /codes/invite").line()
	store.fail("UpdateTag", errors.New("down"))
	s.do("GET /codes/invite/" + right).wantOK()
	for _, last := range shortcode.Alphabet[:20] {
		s.do("GET /codes/invite/aaaaaaa" + string(last)).wantStatus(503)
	}
	s.do("GET /codes/invite/"+right).wantError(429, errcode.TooManyMisses, "wait")
}

func TestManyNumbersAreEncodedInOrder(t *testing.T) {
	s := stocked(t).serve(t)
	one, two := s.do("GET /codes/ref/encode/1").line(), s.do("GET /codes/ref/encode/2").line()
	if got := s.do("GET /codes/ref/encode/2,1,2?format=json").line(); got != fmt.Sprintf(`{"codes":[%q,%q,%[1]q]}`, two, one) {
		t.Errorf("got %s", got)
	}
	most := "GET /codes/ref/encode/" + strings.Repeat("1,", 999) + "2"
	if got := s.do(most).line(); got != strings.Repeat(one+"\n", 999)+two {
		t.Errorf("got %.100s", got)
	}
	s.do(most+",3").wantError(400, errcode.BadRequest, "1000 at most")
	s.do("GET /codes/ref/encode/1,,2").wantError(400, errcode.BadRequest, "digits")
}
