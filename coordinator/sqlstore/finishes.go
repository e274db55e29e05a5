package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/pkg/once"
)

// maxSharedBytes is the most data of a call that shares a statement, which so fits every server's packets.
const maxSharedBytes = 8 << 10

type finishCall struct {
	key       once.Key
	token     string
	result    []byte
	retention time.Duration
	stale     bool // the result
}

// Finish implements [once.Ledger].
func (s *Store) Finish(ctx context.Context, key once.Key, token string, result []byte, retention time.Duration) (err error) {
	call := finishCall{key: key, token: token, result: notNull(bytes.Clone(result)), retention: retention}
	if len(result) > maxSharedBytes {
		err = s.queues.finishes.Trip(ctx, []*finishCall{&call}, true)
	} else {
		call, err = s.queues.finishes.Do(ctx, call)
	}
	if err == nil && call.stale {
		return once.ErrStaleToken
	}
	return err
}

func finishAll(t *transaction, calls []*finishCall) error {
	for scope, calls := range sortedRuns(calls, func(c *finishCall) (string, string) { return c.key.Scope, c.key.Name }) {
		// One statement takes one call for each key, and one retention.
		for len(calls) > 0 {
			count := 1
			for count < len(calls) && calls[count].key != calls[count-1].key && calls[count].retention == calls[0].retention {
				count++
			}
			finish(t, scope, calls[:count])
			calls = calls[count:]
		}
	}
	return nil
}

// stillRetained has a sum, to keep the planner off the index of expires_ms.
const stillRetained = " AND expires_ms + 0 > {now_ms}"

func finish(t *transaction, scope string, calls []*finishCall) {
	var names [][]byte
	for _, c := range calls {
		names, c.stale = append(names, []byte(c.key.Name)), false
	}
	changed := storeResults(t, scope, names, calls)
	if changed == int64(len(calls)) {
		return
	}

	hasKey, args := among(t.dialect, "scope", "name", scope, names)
	finishedBy := map[string]string{}
	t.each(func(rows *sql.Rows) error {
		var name []byte
		var token string
		err := rows.Scan(&name, &token)
		finishedBy[string(name)] = token
		return err
	}, "SELECT name, token FROM firn_ledger WHERE "+hasKey+stillRetained+" AND is_finished", args...)
	for _, c := range calls {
		token, finished := finishedBy[c.key.Name]
		if c.stale = !finished || token != c.token; !c.stale && changed == 0 {
			t.rewrite(rewriteEntry, scope, []byte(c.key.Name))
			changed++
		}
	}
}

// storeResults finishes the keys that are held with the calls' tokens, and returns how many.
func storeResults(t *transaction, scope string, names [][]byte, calls []*finishCall) int64 {
	const update = "UPDATE firn_ledger SET is_finished = TRUE, expires_ms = {now_ms} + ?, data = "
	retention := []any{calls[0].retention.Milliseconds()}
	if t.dialect == postgresDialect {
		var cells []any
		for i, c := range calls {
			cells = append(cells, scope, names[i], c.token, c.result)
		}
		table, args := unnest(4, cells)
		return t.exec(update+"v.c3 FROM "+table+" WHERE scope = v.c0 AND name = v.c1 AND token = v.c2 AND NOT is_finished"+stillRetained,
			slices.Concat(retention, args)...)
	}
	var results, tokens []any
	for i, c := range calls {
		results, tokens = append(results, names[i], c.result), append(tokens, names[i], c.token)
	}
	byName := "CASE name" + strings.Repeat(" WHEN ? THEN ?", len(calls)) + " END"
	hasKey, args := among(t.dialect, "scope", "name", scope, names)
	return t.exec(update+byName+" WHERE "+hasKey+" AND token = "+byName+" AND NOT is_finished"+stillRetained, slices.Concat(retention, results, args, tokens)...)
}
