package sqlstore

import (
	"errors"
	"fmt"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

func testSafeUpdates(t *testing.T, server *storetest.Database) {
	admin := openURL(t, server.NewURL(t))
	run(t, admin, "SET GLOBAL sql_safe_updates = 1, GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1")
	defer run(t, admin, "SET GLOBAL sql_safe_updates = DEFAULT, GLOBAL sql_select_limit = DEFAULT, GLOBAL max_join_size = DEFAULT")
	s := openURL(t, server.NewURL(t))
	useEveryFeature(t, s)
	check(t, s.CreateTag(t.Context(), plainTag("invoice")))
	if names, err := s.TagNames(t.Context()); err != nil || len(names) != 2 {
		t.Errorf("got the tags %q and %v, want two", names, err)
	}
}

func testReadOnlyMySQL(t *testing.T, server *storetest.Database) {
	address := server.NewURL(t)
	admin, s := openURL(t, address), asUser(t, address, "plain") // read_only does not stop an administrator
	run(t, admin, "GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON * TO plain IDENTIFIED BY 'password'")
	check(t, s.CreateTag(t.Context(), plainTag("order")))
	fillPool(t, s)
	run(t, admin, "SET GLOBAL read_only = 1")
	defer run(t, admin, "SET GLOBAL read_only = 0")
	for _, err := range []error{s.UpdateTag(t.Context(), "order", increment), s.Init(t.Context(), identity)} {
		if !errors.Is(err, errStandby) {
			t.Errorf("a read-only server gave %v", err)
		}
	}
	if kept := s.db.Stats().OpenConnections; kept != 0 {
		t.Errorf("%d connections to the read-only server were kept", kept)
	}
}

func testMyISAM(t *testing.T, server *storetest.Database) {
	s := openURL(t, server.NewURL(t))
	run(t, s, "CREATE TABLE "+mysqlDialect.spell(counterTables[0])+" ENGINE=MyISAM")
	run(t, s, "INSERT INTO leaf_alloc (biz_tag, step) VALUES ('order', 10)")
	const fix = "ALTER TABLE leaf_alloc ENGINE=InnoDB"
	for _, err := range []error{s.CreateTag(t.Context(), plainTag("invoice")), s.UpdateTag(t.Context(), "order", increment)} {
		wantText(t, fmt.Sprint(err), "MyISAM", fix)
	}
	if sum := queryText(t, s, "SELECT SUM(max_id) FROM leaf_alloc"); sum != "1" || s.hasTable(t, "firn_schema") {
		t.Errorf("a table was created, or leaf_alloc was written and adds up to %s", sum)
	}
	join(t, s) // leases do not need that table
	run(t, s, fix)
	check(t, s.UpdateTag(t.Context(), "order", increment))
}
