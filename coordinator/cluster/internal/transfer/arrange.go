package transfer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/pkg/segment"
)

// maxZooKeeperRecordBytes is zkstore's limit.
const maxZooKeeperRecordBytes = 16 << 10

// likeForLike reports whether each part has a store of its own kind to go to. It is then copied as
// it is, with its pins: the copy takes over the ID by which other stores know the original.
func likeForLike(parts []part, to Stores) bool {
	return slices.EqualFunc(parts, to.all(), func(p part, store Store) bool { return p.Kind == kindOf(store) })
}

// arrange returns what each of the stores is to hold, or why they cannot. Unless that is like for
// like, the first gets the workers and the last the counters, and the parts have no pins.
func arrange(parts []part, to Stores) (arranged []part, err error) {
	if arranged = parts; !likeForLike(parts, to) {
		if arranged, err = rearrange(parts, to); err != nil {
			return nil, err
		}
	}
	for i, store := range to.all() {
		if err := checkWorkersFit(arranged[i], store); err != nil {
			return nil, err
		}
		if err := checkTagsFit(arranged[i], store); err != nil {
			return nil, err
		}
	}
	return arranged, nil
}

func rearrange(parts []part, to Stores) ([]part, error) {
	catalog, err := joinCatalogs(parts)
	if err != nil {
		return nil, err
	}
	leases := newPart(parts[0].head)
	leases.Kind, leases.Pins, leases.workers = kindOf(to.all()[0]), nil, parts[0].workers
	leases.Heritage.LossMs = catalog.Heritage.LossMs
	if len(to.all()) == 1 {
		leases.spaces, leases.tags, leases.records = catalog.spaces, catalog.tags, catalog.records
		return []part{leases}, nil
	}
	catalog.Kind, catalog.Heritage.CopiedMs = databaseKind, leases.Heritage.CopiedMs
	return []part{leases, catalog}, nil
}

// joinCatalogs returns the tags, spaces and records of all the parts as one, with their last loss.
func joinCatalogs(parts []part) (part, error) {
	if partOf(parts, databaseKind).Pins.Datacenters() > 1 || len(parts) > 1 && parts[1].hasLeases() {
		return part{}, errors.New("other datacenters share the database, and their ZooKeepers name it; replace it with one empty database, and ZooKeeper with ZooKeeper")
	}
	joined := newPart(head{})
	for _, p := range parts {
		if name := clash(joined, p); name != "" {
			return part{}, fmt.Errorf("%s is both in ZooKeeper and in the database, and one store cannot hold both; copy to an empty ZooKeeper root and an empty database", name)
		}
		maps.Copy(joined.spaces, p.spaces)
		maps.Copy(joined.tags, p.tags)
		maps.Copy(joined.records, p.records)
		joined.Heritage.LossMs = max(joined.Heritage.LossMs, p.Heritage.LossMs)
	}
	return joined, nil
}

// clash names a space or a tag that both parts have, or is "".
func clash(a, b part) string {
	for _, name := range slices.Sorted(maps.Keys(b.spaces)) {
		if a.spaces[name] != nil {
			return "code space " + name
		}
	}
	taken := map[string]bool{}
	for _, name := range a.tagNames() {
		taken[strings.ToLower(name)] = true
	}
	for _, name := range b.tagNames() {
		if taken[strings.ToLower(name)] {
			return fmt.Sprintf("tag %q", name)
		}
	}
	return ""
}

// tagNames returns those of the business numbers, and then of the counters.
func (p part) tagNames() (names []string) {
	for _, d := range p.definitions() {
		names = append(names, d.Name)
	}
	return append(names, slices.Sorted(maps.Keys(p.tags))...)
}

func checkWorkersFit(p part, store Store) error {
	if p.Identity == nil && len(p.workers) > 0 {
		return errors.New("there are worker records but no cluster of firn's; start a node beside them first, as docs/guides/leaf-and-tinyid.md describes")
	}
	for number, record := range p.workers {
		if kindOf(store) == zooKeeperKind && len(record) > maxZooKeeperRecordBytes {
			return fmt.Errorf("ZooKeeper cannot hold the record of worker %d, which has %d bytes; copy to a database", number, len(record))
		}
	}
	return p.checkIdentity()
}

func checkTagsFit(p part, store Store) error {
	if err := p.checkRecords(); err != nil {
		return err
	}
	for _, d := range p.definitions() {
		if d.Keyed && kindOf(store) == zooKeeperKind {
			return fmt.Errorf("ZooKeeper cannot hold the keyed tag %s; copy to stores whose counters are in a database", d.Name)
		}
	}
	_, takesAnyRow := store.Base().(leafTable)
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p.tags)) {
		if other := seen[strings.ToLower(name)]; other != "" {
			return fmt.Errorf("tags %q and %q differ only in case, which firn's tags may not; rename one in leaf_alloc", other, name)
		}
		seen[strings.ToLower(name)] = name
		if register.IsRecordsTag(name) && kindOf(store) == zooKeeperKind {
			return errors.New("ZooKeeper cannot hold the tag of a space's redemptions, revocations and names; copy to stores whose counters are in a database")
		}
		if err := p.tags[name].Validate(); err != nil && (!takesAnyRow || !isPlain(p.tags[name])) {
			return fmt.Errorf("%s cannot hold tag %q (%w); copy to an SQL database, or mend the row in leaf_alloc", store.Address(), name, err)
		}
	}
	return checkRoom(store, p)
}

// isPlain reports whether a row of leaf_alloc is all there is to the tag.
func isPlain(tag segment.Tag) bool { return tag.Delta == 1 && tag.Remainder == 0 && !tag.Strict }

// checkNeedsNoDatabase refuses what ZooKeeper alone cannot hold.
func checkNeedsNoDatabase(parts []part, hasRows bool) error {
	const fix = "name a database beside it"
	for _, p := range parts {
		for _, name := range slices.Sorted(maps.Keys(p.spaces)) {
			if isStoredSpace(p.spaces[name]) {
				return fmt.Errorf("ZooKeeper cannot hold the stored code space %s; %s", name, fix)
			}
		}
	}
	if hasRows {
		return fmt.Errorf("ZooKeeper cannot hold idempotency keys that have not expired, nor batches or records of codes, and there are some; %s", fix)
	}
	return nil
}
