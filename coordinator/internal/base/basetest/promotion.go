package basetest

import (
	"net/url"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/storetest"
)

// RunPromotion checks that a replica gives no incarnation, and that once promoted it gives a new one
// and refuses the guards of the old primary. The function open connects to a URL.
func RunPromotion[S Store](t *testing.T, primary *storetest.Database, open func(t *testing.T, address string) S) {
	t.Helper()
	address := primary.NewURL(t)
	s := &suite{T: t, ctx: t.Context()}
	replica, err := primary.StartReplica()
	s.check(err)
	t.Cleanup(func() { s.check(replica.Close()) })

	s.store = open(t, address)
	s.state, s.peer = s.store.Base(), s.store.Base()
	guard, _ := s.fill()
	s.check(replica.CatchUp())
	description, err := s.state.Describe(s.ctx)
	if s.check(err); !strings.Contains(strings.Join(description.Risks, "\n"), "promoting") {
		t.Errorf("an asynchronous replica is not among the risks %q", description.Risks)
	}

	replicaURL, err := url.Parse(address)
	s.check(err)
	replicaURL.Host = replica.Addr()
	promoted := open(t, replicaURL.String())
	// A MariaDB replica takes writes unless it is given read_only, so it passes for a primary.
	reading, err := promoted.Base().Get(s.ctx, guard.Key)
	if replicaURL.Scheme != "mysql" && (err == nil || !strings.Contains(err.Error(), "point firn at the primary")) {
		t.Fatalf("a replica gave %+v and error %v", reading, err)
	}
	s.check(replica.Promote())
	s.wantErr(promoted.UpdateTag(base.WithGuard(s.ctx, guard), "orders", increment), base.ErrGuard)
	reading, err = promoted.Base().Get(s.ctx)
	s.check(err)
	guard.Incarnation = reading.Incarnation
	s.check(promoted.UpdateTag(base.WithGuard(s.ctx, guard), "orders", increment))
}
