package coordinator

import (
	"encoding/json"
	"math"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

type role string

const (
	roleActive   role = "active"
	roleSpare    role = "spare"
	roleReleased role = "released"
	// roleReserved keeps a number for a generator outside firn. The first release cannot read it, and so never takes it.
	roleReserved role = "reserved"
)

// record is what the store holds for one worker. Its format's version is the cluster identity's.
// The first three fields are Leaf's.
type record struct {
	IP   string `json:"ip"`
	Port string `json:"port"`
	// TimestampMs is the latest clock reading at which the worker was active. It never falls.
	TimestampMs int64 `json:"timestamp"`
	// ReservedUntilMs is the holder's ceiling. Only a release lowers it.
	ReservedUntilMs int64  `json:"reservedUntil"`
	Holder          string `json:"holder"`
	Role            role   `json:"role"`
	// Token is new at every take, and says whose the record is.
	Token string `json:"token"`
	// Serial rises with every take. It is at least the time of the take, so that it also rises where the
	// last one was lost. FromMs is where that take's window starts.
	// Generation is the last fence that the record was brought up to date for. The first release writes none of these.
	Serial     int64 `json:"serial,omitempty"`
	FromMs     int64 `json:"from,omitempty"`
	Generation int64 `json:"generation,omitempty"`
	// LentUntilMs is set on a loan to an application: the last ceiling that it was granted. A fence may
	// raise ReservedUntilMs beyond that. The first release takes such a record for some node's.
	LentUntilMs int64 `json:"lentUntil,omitempty"`
	// The rest is for operators, and decides no window: the store's time at the last renewal, and how
	// far the holder's clock was ahead of it.
	RenewedAtMs int64 `json:"renewedAt,omitempty"`
	SkewMs      int64 `json:"skewMs,omitempty"`
}

type authorship int

const (
	unreadable authorship = iota
	byFirn
	byOther    // Leaf's format: a timestamp, and no ceiling
	byOperator // reserved
)

// latestTimeMs bounds stored times, at the year 10000, so that no sum of them overflows.
const latestTimeMs = 253402300800000

func validTime(unixMs int64) bool { return unixMs >= 0 && unixMs <= latestTimeMs }

func parseRecord(data []byte) (record, authorship) {
	const absent = math.MinInt64
	r := record{TimestampMs: absent, ReservedUntilMs: absent}
	if json.Unmarshal(data, &r) != nil || !validTime(r.TimestampMs) {
		return record{}, unreadable
	}
	knownRole := r.Role == roleActive || r.Role == roleSpare || r.Role == roleReleased
	switch {
	case knownRole && validTime(r.ReservedUntilMs):
		return r, byFirn
	case r.Role == roleReserved && validTime(r.ReservedUntilMs):
		return r, byOperator
	case r.Role == "" && r.ReservedUntilMs == absent:
		r.ReservedUntilMs = 0
		return r, byOther
	}
	return record{}, unreadable
}

func (r record) encode() []byte {
	data, _ := json.Marshal(r) // strings and numbers cannot fail
	return data
}

// floorMs is where the next holder's window starts.
func (r record) floorMs() int64 { return max(r.ReservedUntilMs, r.TimestampMs) }

// heldWith reports whether the record is still that of the take that wrote the token.
func (r record) heldWith(token string) bool { return r.Token == token && r.Role != roleReleased }

// isLent reports whether an application has the worker, or had it and has not given it back.
func (r record) isLent() bool { return r.LentUntilMs > 0 && r.Role != roleReleased }

// precedes reports whether the record, at its version, is from before a take that the store has forgotten.
func (r record) precedes(c fence.Claim, version int64) bool {
	switch {
	case r.Token == "": // never taken
		return true
	case r.Serial == 0: // taken by the first release, before or after; only the version can tell
		return c.Serial > 0 && version < c.Version
	}
	return r.Serial < c.Serial
}

// free reports whether a node may take the record and use it at once. Taking any record of firn's
// is safe; this rule only spares live holders, which is why it may rest on clocks.
func (r record) free(nowMs, storeMs int64) bool {
	return r.floorMs() <= nowMs && (r.Role == roleReleased || r.ReservedUntilMs <= storeMs)
}

// pastMs returns the latest time that a worker's holder is known to have reached. A mark runs up
// to graceMs ahead of the clock in the normal course of things, which is no sign of a rollback.
func pastMs(timestampMs, markMs, graceMs int64) int64 { return max(timestampMs, markMs-graceMs) }

func (r record) pastMs(graceMs int64) int64 {
	if r.Role != roleReleased {
		return r.TimestampMs // its ceiling says nothing of the past
	}
	return pastMs(r.TimestampMs, r.ReservedUntilMs, graceMs)
}

// duration saturates, since a Duration holds only 292 years.
func duration(ms int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(max(ms, -most), most)) * time.Millisecond
}

func formatTime(unixMs int64) string {
	return time.UnixMilli(unixMs).UTC().Format("2006-01-02T15:04:05.000Z")
}
