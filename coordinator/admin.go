package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
)

const (
	// foreignSilence is how long another product's record must stay unchanged before it is released.
	// Leaf rewrites its record every 3 s.
	foreignSilence = 7 * time.Second
	foreignPoll    = 250 * time.Millisecond
	// foreignStale is the age of a timestamp that no slow clock or wrong time zone explains.
	foreignStale = 24 * time.Hour
)

// WorkerInfo describes one worker's record.
type WorkerInfo struct {
	Worker                int64
	Key, Holder, IP, Port string
	// State is "active", "spare", "application" (lent to one), "released", "expired",
	// "reserved" (see [ReserveWorkers]), "foreign" (another product's) or "unreadable".
	State string
	// These are zero where the record has none. RenewedAt is by the store's clock.
	Timestamp, ReservedUntil, RenewedAt time.Time
	// ClockSkew is how far the holder's clock was ahead of the store's at RenewedAt.
	ClockSkew time.Duration
}

// ListWorkers returns every record in the store, in ascending order of worker. It writes nothing.
func ListWorkers(ctx context.Context, store Store) ([]WorkerInfo, error) {
	entries, err := listEntries(ctx, store)
	if err != nil {
		return nil, err
	}
	nowMs := time.Now().UnixMilli()
	workers := make([]WorkerInfo, len(entries))
	for i, entry := range entries {
		r, author := parseRecord(entry.Data)
		state := string(r.Role)
		switch {
		case author == unreadable:
			state = "unreadable"
		case author == byOther:
			state = "foreign"
		case author == byFirn && r.Role != roleReleased && r.ReservedUntilMs <= nowMs:
			state = "expired"
		case r.isLent():
			state = "application"
		}
		workers[i] = WorkerInfo{
			Worker: entry.Worker, Key: entry.Key, Holder: r.Holder, IP: r.IP, Port: r.Port, State: state,
			Timestamp: timeOrZero(r.TimestampMs), ReservedUntil: timeOrZero(r.ReservedUntilMs),
			RenewedAt: timeOrZero(r.RenewedAtMs), ClockSkew: duration(r.SkewMs),
		}
	}
	return workers, nil
}

// ReleaseForeign hands the record of another product's retired node, or a reserved number, to the
// pool, and returns the time from which it is free. That node must never run again. Its timestamp lags and its clock may
// have been fast, so maxClockAhead is added as a margin. A record of firn's is refused: it frees
// itself, and lowering its ceiling could repeat IDs. So is a record that is still being rewritten:
// unless its timestamp is over a day old, the call first watches it for 7 s.
func ReleaseForeign(ctx context.Context, store Store, worker int64, maxClockAhead time.Duration) (time.Time, error) {
	if maxClockAhead < 0 || maxClockAhead > maxSpan {
		return time.Time{}, remedy.Attach(fmt.Errorf("Config.MaxClockAhead %s: want 0 to a year", maxClockAhead), remedy.FixConfig)
	}
	entries, err := listEntries(ctx, store)
	if err != nil {
		return time.Time{}, err
	}
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Worker == worker })
	if i < 0 {
		return time.Time{}, fmt.Errorf("worker %d has no record in %s", worker, store.Address())
	}
	entry := entries[i]
	r, author := parseRecord(entry.Data)
	switch author {
	case unreadable:
		return time.Time{}, fmt.Errorf("the record of worker %d is unreadable, so what it has issued is unknown and it stays out of the pool", worker)
	case byFirn:
		return time.Time{}, fmt.Errorf("worker %d is firn's own and needs no release: unless its holder renews it, it is free from %s",
			worker, formatTime(r.floorMs()))
	case byOther, byOperator:
	}
	storeMs, err := store.Now(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if author == byOther && duration(min(storeMs, time.Now().UnixMilli())-r.TimestampMs) < foreignStale {
		if err := awaitSilence(ctx, store, entry); err != nil {
			return time.Time{}, fmt.Errorf("worker %d was not released: %w", worker, err)
		}
		storeMs += foreignSilence.Milliseconds()
	}
	r.Role = roleReleased
	r.ReservedUntilMs = min(max(r.floorMs(), storeMs, time.Now().UnixMilli())+maxClockAhead.Milliseconds(), latestTimeMs)
	entry.Data = r.encode()
	if _, err := store.Swap(ctx, []Entry{entry}); err != nil {
		return time.Time{}, fmt.Errorf("release worker %d, whose node must be stopped first: %w", worker, err)
	}
	return timeOrZero(r.ReservedUntilMs), nil
}

// awaitSilence fails as soon as the record changes. It compares versions, so it trusts no clock.
func awaitSilence(ctx context.Context, store Store, entry Entry) error {
	for range foreignSilence / foreignPoll {
		select {
		case <-ctx.Done():
			return fmt.Errorf("its record must first be watched for %s: %w", foreignSilence, context.Cause(ctx))
		case <-time.After(foreignPoll):
		}
		snapshot, err := store.Read(ctx, []string{entry.Key})
		if err != nil {
			return err
		}
		if len(snapshot.Entries) == 1 && snapshot.Entries[0].Version != entry.Version {
			return fmt.Errorf("its record %.200q is still being rewritten, so its node is running; stop that node for good first", entry.Key)
		}
	}
	return nil
}

// listEntries refuses a store whose records may be in a format that it does not know.
func listEntries(ctx context.Context, store Store) ([]Entry, error) {
	snapshot, err := store.List(ctx, "")
	if err == nil && snapshot.Identity != nil {
		_, err = parseIdentity(snapshot.Identity)
	}
	return snapshot.Entries, err
}

func timeOrZero(unixMs int64) time.Time {
	if unixMs == 0 || !validTime(unixMs) {
		return time.Time{}
	}
	return time.UnixMilli(unixMs).UTC()
}
