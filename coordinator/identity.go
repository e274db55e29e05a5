package coordinator

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/snowflake"
)

// storeFormat is the version of the identity and of the records beside it.
const storeFormat = 1

// identity is written once, by the node that founds a cluster.
type identity struct {
	Format int    `json:"format"`
	ID     string `json:"cluster"`
	settings
	// Parent is Snapshot.Parent at the founding. A parent made anew would number workers from 0 again.
	Parent int64 `json:"parent"`
}

// settings are what all nodes of a cluster must agree on for their IDs not to collide.
type settings struct {
	Layout     string `json:"layout"`
	UnitMs     int64  `json:"unitMs"`
	EpochMs    int64  `json:"epochMs"`
	Datacenter int64  `json:"datacenter"`
}

func settingsOf(layout snowflake.Layout, datacenter int64) settings {
	return settings{layout.String(), layout.Unit().Milliseconds(), layout.Epoch().UnixMilli(), datacenter}
}

func (s settings) String() string {
	return fmt.Sprintf("layout %s, unit %s, epoch %d, datacenter %d", s.Layout, duration(s.UnitMs), s.EpochMs, s.Datacenter)
}

func (s settings) values() []any { return []any{s.Layout, duration(s.UnitMs), s.EpochMs, s.Datacenter} }

func parseIdentity(data []byte) (identity, error) {
	var id identity
	err := json.Unmarshal(data, &id)
	switch {
	case id.Format > storeFormat:
		return identity{}, fmt.Errorf("%w: the cluster has format %d and this firn knows %d; upgrade firn",
			ErrIncompatible, id.Format, storeFormat)
	case err != nil || id.Format != storeFormat || id.ID == "":
		return identity{}, fmt.Errorf("%w: the cluster's config, %.60q, is not firn's; use another root or store",
			ErrIncompatible, data)
	}
	return id, nil
}

// readLayout returns the identity in a snapshot, and its layout.
func readLayout(snapshot Snapshot) (id identity, layout snowflake.Layout, err error) {
	if id, err = parseIdentity(snapshot.Identity); err == nil {
		layout, err = snowflake.ParseLayout(id.Layout)
	}
	if err == nil {
		layout, err = layout.WithEpoch(time.UnixMilli(id.EpochMs))
	}
	if err == nil {
		layout, err = layout.WithUnit(duration(id.UnitMs))
	}
	return id, layout, err
}

func (id identity) encode() []byte {
	data, _ := json.Marshal(id) // strings and numbers cannot fail
	return data
}

// memory is what a node has seen of a cluster, and so what the store must still show.
type memory struct {
	cluster    identity
	nextWorker int64
	versions   map[string]int64      // by key
	loans      map[int64]fence.Claim // by worker
}

// loss returns how a snapshot shows that the cluster is gone from the store, or "". Like gap, it can
// be believed only of a snapshot that is known to be current.
func (m memory) loss(snapshot Snapshot) string {
	if snapshot.Identity == nil {
		return "its identity is gone from the store"
	}
	id, err := parseIdentity(snapshot.Identity)
	if err != nil || id.ID != m.cluster.ID || id.settings != m.cluster.settings {
		return "the store now holds another identity"
	}
	if snapshot.Parent != id.Parent {
		return "the parent of its worker records was deleted"
	}
	return ""
}

// gap returns how a snapshot shows that the store has forgotten a part of the cluster, or "".
func (m memory) gap(snapshot Snapshot) string {
	if snapshot.Parent != m.cluster.Parent {
		return "the cluster's records were replaced with a copy"
	}
	if snapshot.NextWorker < m.nextWorker {
		return fmt.Sprintf("the store's worker numbers went back from %d to %d", m.nextWorker, snapshot.NextWorker)
	}
	for _, entry := range snapshot.Entries {
		if seen, ok := m.versions[entry.Key]; ok && entry.Version < seen {
			return fmt.Sprintf("the record of worker %d went back from version %d to %d", entry.Worker, seen, entry.Version)
		}
		if loan, ok := m.loans[entry.Worker]; ok && lacksLoan(entry, loan) {
			return fmt.Sprintf("the record of worker %d went back to before its lease to %s", entry.Worker, loan.Borrower)
		}
	}
	return ""
}
