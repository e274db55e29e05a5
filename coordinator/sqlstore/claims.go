package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/firn-id/firn/pkg/once"
)

// maxBids bounds a claim, which bids again only if a rival both won the key and lost it meanwhile.
const maxBids = 200

type claimCall struct {
	key   once.Key
	claim once.Claim
	entry once.Entry // the result
}

// Claim implements [once.Ledger].
func (s *Store) Claim(ctx context.Context, key once.Key, claim once.Claim) (once.Entry, error) {
	call, err := s.queues.claims.Do(ctx, claimCall{key: key, claim: claim})
	if err != nil {
		return once.Entry{}, err
	}
	return call.entry, nil
}

func claimAll(t *transaction, calls []*claimCall) error {
	for scope, calls := range sortedRuns(calls, func(c *claimCall) (string, string) { return c.key.Scope, c.key.Name }) {
		// Most keys are new. If all are, that is the only statement.
		inserted := insertClaims(t, calls)
		if inserted == int64(len(calls)) {
			continue
		}
		stored := readEntries(t, scope, calls)
		for _, c := range calls {
			if err := settle(t, c, stored, inserted > 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// insertClaims adds the entries of the keys that have none, and returns how many. It gives each call a winner's result.
func insertClaims(t *transaction, calls []*claimCall) int64 {
	cells := make([]any, 0, 7*len(calls))
	for _, c := range calls {
		c.entry = c.won()
		cells = append(cells, c.key.Scope, []byte(c.key.Name), c.claim.Token, c.claim.Fingerprint,
			c.claim.Hold.Milliseconds(), (c.claim.Hold + c.claim.Retention).Milliseconds(), notNull(nil))
	}
	values, args := t.dialect.values("?, ?, ?, ?, FALSE, {now_ms} + ?, {now_ms} + ?, ?", cells)
	return t.exec("INSERT INTO firn_ledger (scope, name, token, fingerprint, is_finished, hold_ends_ms, expires_ms, data) "+values+" {if_new}", args...)
}

func (c *claimCall) won() once.Entry {
	return once.Entry{Token: c.claim.Token, Fingerprint: c.claim.Fingerprint, HoldLeft: c.claim.Hold.Truncate(time.Millisecond)}
}

// storedEntry is a row of the ledger. It is live while it is finished and retained, or held.
type storedEntry struct {
	once.Entry
	live       bool
	holdEndsMs int64
}

// readEntries returns the rows of the calls' keys, by name.
func readEntries(t *transaction, scope string, calls []*claimCall) map[string]storedEntry {
	var names [][]byte
	for _, c := range calls {
		names = append(names, []byte(c.key.Name))
	}
	stored := map[string]storedEntry{}
	hasKey, args := among(t.dialect, "scope", "name", scope, names)
	t.each(func(rows *sql.Rows) error {
		var e storedEntry
		var name []byte
		var expiresMs, nowMs int64
		err := rows.Scan(&name, &e.Token, &e.Fingerprint, &e.Finished, &e.Result, &e.holdEndsMs, &expiresMs, &nowMs)
		if nowMs = trustedMs(t, nowMs); e.Finished {
			e.live = expiresMs > nowMs
		} else {
			e.live, e.Result, e.HoldLeft = e.holdEndsMs > nowMs, nil, time.Duration(e.holdEndsMs-nowMs)*time.Millisecond
		}
		stored[string(name)] = e
		return err
	}, "SELECT name, token, fingerprint, is_finished, data, hold_ends_ms, expires_ms, {now_ms} FROM firn_ledger WHERE "+hasKey, args...)
	return stored
}

// settle answers a call from its key's row, and takes that over if it has lapsed. It reads again
// whenever a rival has written in between.
func settle(t *transaction, c *claimCall, stored map[string]storedEntry, hasWritten bool) error {
	scope, name := c.key.Scope, []byte(c.key.Name)
	for range maxBids {
		e, found := stored[c.key.Name]
		if c.entry = c.won(); e.live {
			if c.entry = e.Entry; e.Token == c.claim.Token && !hasWritten {
				t.rewrite(rewriteEntry, scope, name)
			}
			return nil
		}
		var changed int64
		if found { // a repeated claim renews the hold under the same token, so the token alone does not show a change
			changed = t.exec("UPDATE firn_ledger SET token = ?, fingerprint = ?, is_finished = FALSE, hold_ends_ms = {now_ms} + ?, "+
				"expires_ms = {now_ms} + ?, data = ? WHERE scope = ? AND name = ? AND token = ? AND is_finished = ? AND hold_ends_ms = ?",
				c.claim.Token, c.claim.Fingerprint, c.claim.Hold.Milliseconds(), (c.claim.Hold + c.claim.Retention).Milliseconds(), notNull(nil),
				scope, name, e.Token, e.Finished, e.holdEndsMs)
		} else {
			changed = insertClaims(t, []*claimCall{c})
		}
		if changed == 1 || t.err != nil {
			return nil
		}
		stored = readEntries(t, scope, []*claimCall{c})
	}
	return fmt.Errorf("lost %d races in a row for a key of scope %s: too many callers claim and give it up at once", maxBids, scope)
}
