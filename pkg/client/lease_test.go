package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/snowflake"
)

// lender is a node that leases one worker after another, each for a minute.
type lender struct {
	mu       sync.Mutex
	worker   int64
	until    time.Time
	down     bool
	released string
}

func (l *lender) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *lender) answer(r *http.Request) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.down:
		return down(r)
	case r.Method == http.MethodDelete:
		body, _ := io.ReadAll(r.Body)
		l.released = r.URL.Path + " " + string(body)
		return reply(204, "", http.NoBody)
	case r.Method == http.MethodPost:
		l.worker++
	case time.Now().After(l.until):
		return refusing(409, errcode.StaleToken, "")(r)
	}
	l.until = time.Now().Add(time.Minute)
	return reply(200, "", strings.NewReader(fmt.Sprintf(
		`{"worker":%d,"token":"t","floorMs":0,"ceilingMs":%d,"renewAfterMs":20000,"layout":{"fields":"time:41,worker:10,seq:12","epochMs":0,"unitMs":1}}`,
		l.worker, l.until.UnixMilli())))
}

func TestALeaseLastsThroughAnOutageUntilItsCeiling(t *testing.T) {
	node := new(lender)
	play(t, Config{URLs: alone, LeaseAs: "app"}, node.answer, func(s scene) {
		var last snowflake.ID
		wantWorker := func(want snowflake.ID) {
			s.Helper()
			id, err := s.client.Next(s.Context())
			if err != nil || id <= last || id>>12&1023 != want {
				s.Fatalf("got %d after %d, %v; want worker %d", id, last, err, want)
			}
			last = id
		}
		wantWorker(1)
		time.Sleep(10*time.Minute + time.Second)
		wantWorker(1)

		node.set(func() { node.down = true })
		time.Sleep(55 * time.Second)
		wantWorker(1)
		time.Sleep(5 * time.Second)
		if _, err := s.client.Next(s.Context()); !errors.Is(err, ErrLeaseExpired) || !errors.Is(err, ErrUnavailable) {
			s.Fatalf("past the ceiling: %v", err)
		}

		node.set(func() { node.down = false })
		time.Sleep(10 * time.Second)
		wantWorker(2)
		s.client.Close()
		if want := fmt.Sprintf(`/leases/2 {"markMs":%d,"token":"t"}`, last>>22+1); node.released != want {
			s.Errorf("released %s, want %s", node.released, want)
		}
		if _, err := s.client.Next(s.Context()); !errors.Is(err, ErrClosed) {
			s.Errorf("after the release: %v", err)
		}
	})
}

func TestAFirstLeaseThatFailsSaysWhy(t *testing.T) {
	for code, status := range map[string]int{errcode.Unauthorized: 401, errcode.NoWorker: 503} {
		play(t, Config{URLs: alone, LeaseAs: "app"}, refusing(status, code, "1"), func(s scene) {
			began := time.Now()
			_, err := s.client.Next(s.Context())
			if got, ok := errors.AsType[*Error](err); !ok || got.Code != code || time.Since(began) > defaultMaxWait {
				s.Errorf("after %s: %v", time.Since(began), err)
			}
		})
	}
}
