package client

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
)

func (s scene) nextOf(counter *Counter) {
	s.Helper()
	if _, err := counter.Next(s.Context()); err != nil {
		s.Fatal(err)
	}
}

func TestAFrozenNodeIsFoundOnceForIDsAndCounters(t *testing.T) {
	play(t, Config{URLs: pair}, frozen, func(s scene) {
		orders, invoices := s.client.Counter("order"), s.client.Counter("invoice")
		s.nextOf(orders)
		s.nextOf(invoices)
		s.next()
		s.expectAsked("a/seq/order", 1)
		s.expectAsked("a/seq/invoice", 0)
		s.expectAsked("a/ids", 0)

		// Any of them probes the node, and gives it back to the others.
		s.faults["a"] = nil
		time.Sleep(maxBackoff)
		s.nextOf(invoices)
		s.expectAsked("a/readyz", 2) // the first found the stall
		s.next()
		s.expectAsked("a/ids", 1)
	})
}

func TestAFailingTagLeavesTheNodeToOthers(t *testing.T) {
	play(t, Config{URLs: pair}, refusing(503, errcode.CounterMovedBack, "20"), func(s scene) {
		orders := s.client.Counter("order")
		s.nextOf(orders)
		s.faults["a"] = nil
		s.nextOf(orders)
		s.nextOf(s.client.Counter("invoice"))
		s.next()
		s.expectAsked("a/seq/order", 1)
		s.expectAsked("a/seq/invoice", 1)
		s.expectAsked("a/ids", 1)
	})
}

func TestANodeWithoutItsStoreServesOnlyIDsUntilItHasItBack(t *testing.T) {
	cutOff := func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/ids" {
			return reply(200, "", strings.NewReader("1\n"))
		} else if r.URL.RequestURI() == "/readyz" {
			return reply(200, "", strings.NewReader("ready\n"))
		}
		return refusing(503, errcode.StoreUnavailable, "1")(r)
	}
	play(t, Config{URLs: pair}, cutOff, func(s scene) {
		for range 10 {
			s.nextOf(s.client.Counter("order"))
			time.Sleep(maxBackoff)
		}
		s.next()
		s.expectAsked("a/seq/order", 1)
		s.expectAsked("a/ids", 1)

		s.faults["a"] = nil
		s.nextOf(s.client.Counter("order"))
		s.expectAsked("a/seq/order", 1) // that call only started the probe
		s.nextOf(s.client.Counter("order"))
		s.expectAsked("a/seq/order", 2)
	})
}

func TestACountersTimeoutsMakeNoIDWait(t *testing.T) {
	play(t, Config{URLs: alone}, frozen, func(s scene) {
		if _, err := s.client.Counter("order").Next(s.Context()); !errors.Is(err, ErrUnavailable) {
			s.Fatal(err)
		}
		s.faults["a"] = nil
		began := time.Now()
		if s.next(); time.Since(began) > 0 {
			s.Errorf("the ID took %s", time.Since(began))
		}
	})
}

func TestOnlyTheClientsCloseEndsItsCounters(t *testing.T) {
	ranges := func(*http.Request) (*http.Response, error) {
		return reply(200, "", strings.NewReader(`{"first":"1","count":9,"delta":1}`))
	}
	play(t, Config{URLs: alone}, ranges, func(s scene) {
		orders := s.client.RangeCounter("order")
		if err := errors.Join(s.client.Counter("a").Close(), s.client.Codes("a").Close(), s.client.Once("a").Close()); err != nil {
			s.Fatal(err)
		}
		s.nextOf(orders)
		s.nextOf(orders)
		s.expectAsked("a/range/order", 2) // the range in use, and the next
		s.client.Close()
		if value, err := orders.Next(s.Context()); !errors.Is(err, ErrClosed) {
			s.Errorf("got %d, %v", value, err)
		}
	})
}

func TestAnEmptyNameIsNotSent(t *testing.T) {
	play(t, Config{URLs: alone}, nil, func(s scene) {
		_, tagErr := s.client.RangeCounter("").Next(s.Context())
		for want, err := range map[string]error{
			noTag: tagErr, noSpace: s.client.Codes("").Revoke(s.Context(), "a"), noScope: s.client.Once("").GiveUp(s.Context(), "a", "b"),
		} {
			if err == nil || err.Error() != want || len(s.asked) > 0 {
				s.Errorf("got %v after asking %v, want %s", err, s.asked, want)
			}
		}
	})
}
