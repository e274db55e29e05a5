package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

// engineCheckInterval is how soon a running store notices that a table was given another engine.
const engineCheckInterval = time.Minute

// checkEngines refuses MySQL tables with no transactions, such as MyISAM's. They have no row locks
// and keep half of a failed write.
//
// The error is not coordinator.ErrIncompatible: a recovery passes over such counters as damaged
// for good, and these will serve again once their table is converted.
func (s *Store) checkEngines(ctx context.Context, needed tables) error {
	if s.dialect != mysqlDialect {
		return nil
	}
	var names []string
	for _, definition := range slices.Concat(tables{schemaTable}, needed) {
		name, _, _ := strings.Cut(definition, " ")
		if at, ok := s.enginesChecked.Load(name); !ok || time.Since(at.(time.Time)) > engineCheckInterval {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	query := "SELECT t.table_name, COALESCE(t.engine, ''), COALESCE(e.transactions, '') FROM information_schema.tables t " +
		"LEFT JOIN information_schema.engines e ON e.engine = t.engine " +
		"WHERE t.table_schema = DATABASE() AND t.table_name IN (" + listOf("?", len(names)) + ")"
	return s.commit(ctx, reading, func(t *transaction) error {
		t.each(func(rows *sql.Rows) error {
			var table, engine, hasTransactions string
			if err := rows.Scan(&table, &engine, &hasTransactions); err != nil {
				return err
			}
			if hasTransactions == "NO" {
				return fmt.Errorf("the table %s is kept in %s, which has no transactions: run ALTER TABLE %[1]s ENGINE=InnoDB", table, engine)
			}
			s.enginesChecked.Store(table, time.Now())
			return nil
		}, query, withList(names)...)
		return nil
	})
}
