package redisstore

import (
	"net"
	"sync"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestIdleTLSConnectionsThatTheServerClosedFailNoRequest(t *testing.T) {
	t.Parallel()
	server := storetest.NewRedis(t)
	address, client := server.NewTLSURL(t)
	admin := open(t, server.NewURL(t))
	for _, address := range []string{address, storetest.NewSentinel(t, server).URL(t, address)} {
		s, err := OpenTLS(address, client.Config)
		check(t, err)
		defer s.Close()
		list(t, s)
		for range 3 {
			var calls sync.WaitGroup
			for range maxConnections / 2 {
				calls.Go(func() {
					if _, err := s.Now(t.Context()); err != nil {
						t.Errorf("%s: %v", s.Address(), err)
					}
				})
			}
			calls.Wait()
			// Redis closes them as its timeout setting would, and before it answers.
			check(t, admin.client.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
		}
	}
}

func TestConnectionsToADemotedPrimaryAreDropped(t *testing.T) {
	t.Parallel()
	server := storetest.NewRedis(t)
	s, nowhere := open(t, server.NewURL(t)), storetest.NewProxy(t, server.Addr())
	nowhere.Cut()
	host, port, _ := net.SplitHostPort(nowhere.Addr())
	check(t, s.client.Do(t.Context(), "REPLICAOF", host, port).Err())
	_, err := s.Base().Get(t.Context())
	wantDiscreet(t, err, "point firn at the primary")
	if kept := s.client.PoolStats().TotalConns; kept != 0 {
		t.Errorf("%d connections were kept", kept)
	}
}
