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

func finish(t *transaction, scope string, calls []*finishCall) {
	var results, names, tokens []any
	for _, c := range calls {
		name := []byte(c.key.Name)
		results, names, tokens, c.stale = append(results, name, c.result), append(names, name), append(tokens, name, c.token), false
	}
	// The sum keeps the planner off the index of expires_ms.
	byName, whereRetained := "CASE name"+strings.Repeat(" WHEN ? THEN ?", len(calls)), " WHERE scope = ? AND name IN ("+listOf("?", len(calls))+") AND expires_ms + 0 > {now_ms}"
	changed := t.exec("UPDATE firn_ledger SET is_finished = TRUE, data = "+byName+" ELSE data END, expires_ms = {now_ms} + ?"+
		whereRetained+" AND NOT is_finished AND token = "+byName+" END",
		slices.Concat(results, []any{calls[0].retention.Milliseconds(), scope}, names, tokens)...)
	if changed == int64(len(calls)) {
		return
	}

	finishedBy := map[string]string{}
	t.each(func(rows *sql.Rows) error {
		var name []byte
		var token string
		err := rows.Scan(&name, &token)
		finishedBy[string(name)] = token
		return err
	}, "SELECT name, token FROM firn_ledger"+whereRetained+" AND is_finished", append([]any{scope}, names...)...)
	for _, c := range calls {
		token, finished := finishedBy[c.key.Name]
		if c.stale = !finished || token != c.token; !c.stale && changed == 0 {
			t.rewrite(rewriteEntry, scope, []byte(c.key.Name))
			changed++
		}
	}
}
