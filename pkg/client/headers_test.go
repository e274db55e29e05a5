package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/snowflake"
)

func TestAKeyInFlightIsWaitedForWithinBounds(t *testing.T) {
	inFlight := refusing(409, errcode.RequestInFlight, "1")
	play(t, Config{URLs: pair, MaxWait: 2 * time.Second}, inFlight, func(s scene) {
		ids, start := make([]snowflake.ID, 1), time.Now()
		err := s.client.FillKeyed(s.Context(), "k", ids)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != errcode.RequestInFlight || time.Since(start) != 2*time.Second {
			s.Errorf("after %s: %v", time.Since(start), err)
		}
		s.faults["a"] = func(r *http.Request) (*http.Response, error) {
			s.faults["a"] = nil
			return inFlight(r)
		}
		if err := s.client.FillKeyed(s.Context(), "k", ids); err != nil || ids[0] == 0 || len(s.settled("b/ids")) > 0 {
			s.Errorf("%v, %v; asked %v", ids, err, s.asked)
		}
	})
}

func TestADeadlineLeavesAClaimInDoubt(t *testing.T) {
	play(t, Config{URLs: pair}, frozen, func(s scene) {
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		_, err := s.client.Once("s").Claim(ctx, "k", time.Hour)
		if !errors.Is(err, ErrUnknownOutcome) || !errors.Is(err, context.DeadlineExceeded) {
			s.Error(err)
		}
	})
}

func TestNoErrorShowsTheToken(t *testing.T) {
	for _, quoting := range []fault{
		func(r *http.Request) (*http.Response, error) { return nil, errors.New(r.Header.Get("Authorization")) },
		func(r *http.Request) (*http.Response, error) {
			return reply(401, "", strings.NewReader(fmt.Sprintf(`{"error":{"code":"no","message":%q}}`, r.Header.Get("Authorization"))))
		},
	} {
		play(t, Config{URLs: alone, Token: "s3cret"}, quoting, func(s scene) {
			if _, err := s.client.Next(s.Context()); err == nil || !strings.HasSuffix(err.Error(), "Bearer [token]") {
				s.Error(err)
			}
		})
	}
	for _, config := range []Config{{URLs: alone, Token: "s3cret\n"}, {URLs: []string{"http://u:p@a"}, Token: "s3cret"}} {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%v: %v", config.URLs, err)
		}
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	front := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer front.Close()
	c, err := New(Config{URLs: []string{front.URL}, Token: "s3cret", MaxAttempts: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Next(t.Context()); !errors.Is(err, ErrBadAnswer) {
		t.Error(err)
	}
}

func TestOnlyWholeCodesAreTaken(t *testing.T) {
	for _, body := range []string{"", "\n\n", "abc\n", "abc\nabd", "abc\nab\n", "abc\nabd\nabe\n", "<p>\n<b>\n"} {
		if codes, err := parseCodes([]byte(body), 2); err == nil {
			t.Errorf("%q gave %v", body, codes)
		}
	}
}
