package cluster

import (
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestTheDatabasesHealthFollowsAnOutage(t *testing.T) {
	t.Parallel()
	server := storetest.NewRedis(t)
	node, db := joinDatabase(t, server.NewURL(t))
	if health := node.Database(); !health.Connected || health.WriteTime <= 0 || health.Store != db.Address() {
		t.Errorf("a database that answers has the health %+v", health)
	}
	server.Kill()
	storetest.Eventually(t, "the outage shows", func() bool { return !node.Database().Connected && node.Database().Errors > 0 })
	must(t, server.Start())
	storetest.Eventually(t, "the database is back", func() bool { return node.Database().Connected })
}
