package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
	"github.com/firn-id/firn/pkg/shortcode"
)

// part is all that one store holds but its rows.
type part struct {
	head
	workers map[int64][]byte // the records, by number; empty if one cannot be read
	spaces  map[string][]byte
	tags    map[string]segment.Tag
	// records are the definitions of business numbers and the retired tags, by their keys.
	records map[string][]byte
}

// head is what a store has one of.
type head struct {
	Kind       kind           `json:"kind"`
	Heritage   fence.Heritage `json:"fence"`
	Pins       placement.Pins `json:"pins"`
	Identity   []byte         `json:"identity,omitempty"`
	NextWorker int64          `json:"nextWorker,omitempty"`
}

func newPart(h head) part {
	return part{h, map[int64][]byte{}, map[string][]byte{}, map[string]segment.Tag{}, map[string][]byte{}}
}

func (p part) hasLeases() bool { return p.Identity != nil || len(p.workers) > 0 }

// isEmpty does not count pins.
func (p part) isEmpty() bool { return !p.hasLeases() && len(p.spaces)+len(p.tags)+len(p.records) == 0 }

// identity is what a copy needs to know of a cluster's identity.
type identity struct {
	Format     int    `json:"format"`
	Cluster    string `json:"cluster"`
	Datacenter int64  `json:"datacenter"`
	Parent     int64  `json:"parent"`
}

// identity has the datacenter -1 if the part has none.
func (p part) identity() identity {
	id := identity{Datacenter: -1}
	_ = json.Unmarshal(p.Identity, &id) // checkIdentity refuses one that is left without a format
	return id
}

func (p part) checkIdentity() error {
	if id := p.identity(); p.Identity != nil && (id.Format != 1 || id.Cluster == "") {
		return fmt.Errorf("%w: the cluster's identity, %.60q, is not of format 1; upgrade firn", base.ErrIncompatible, p.Identity)
	}
	return nil
}

// partOf returns the part of a kind, or the zero part.
func partOf(parts []part, k kind) part {
	if i := slices.IndexFunc(parts, func(p part) bool { return p.Kind == k }); i >= 0 {
		return parts[i]
	}
	return part{}
}

// ownersIn returns the owners of rows in all the parts.
func ownersIn(parts []part) (of owners) {
	for _, p := range parts {
		of.spaces = slices.AppendSeq(of.spaces, maps.Keys(p.spaces))
		for _, space := range slices.Sorted(maps.Keys(p.spaces)) {
			of.books = append(of.books, book{register.RecordsTag(space), register.RecordLetters}, book{shortcode.CounterPrefix + space, register.BatchLetters})
		}
		for _, d := range p.definitions() {
			if d.Keyed {
				of.books = append(of.books, book{numbering.RootName(d.Name), numbering.Letters})
			}
		}
	}
	slices.Sort(of.spaces)
	of.spaces = slices.Compact(of.spaces)
	return of
}

// definitions returns the tags of business numbers. checkRecords refuses any that cannot be read.
func (p part) definitions() (all []serial.Definition) {
	for _, key := range slices.Sorted(maps.Keys(p.records)) {
		if d, _, err := numbering.DecodeDefinition(base.Item{Key: key, Value: p.records[key]}); err == nil {
			all = append(all, d)
		}
	}
	return all
}

// checkRecords refuses a definition of an unknown format, as its rows could be left behind.
func (p part) checkRecords() error {
	for key, value := range p.records {
		if _, _, err := numbering.DecodeDefinition(base.Item{Key: key, Value: value}); err != nil && !strings.HasPrefix(key, numbering.RetiredPrefix) {
			return err
		}
	}
	return nil
}

func isStoredSpace(definition []byte) bool {
	var d struct{ Kind shortcode.Kind }
	return json.Unmarshal(definition, &d) == nil && d.Kind == shortcode.KindStored
}

// readCluster returns the part of each store, and an error unless they are the whole of one cluster.
func readCluster(ctx context.Context, stores Stores) (parts []part, _ error) {
	for _, store := range stores.all() {
		p, err := readPart(ctx, store)
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	zooKeeper := partOf(parts, zooKeeperKind)
	if err := placement.CheckWhole(zooKeeper.Pins, partOf(parts, databaseKind).Pins, zooKeeper.identity().Datacenter); err != nil {
		return nil, fmt.Errorf("%s: %w", stores, err)
	}
	return parts, nil
}

// readPart leaves the heritage to its caller.
func readPart(ctx context.Context, store Store) (part, error) {
	p := newPart(head{Kind: kindOf(store)})
	for _, read := range []func(context.Context, Store) error{p.readPins, p.readWorkers, p.readSpaces, p.readRecords, p.readTags} {
		if err := read(ctx, store); err != nil {
			return part{}, fmt.Errorf("cannot read %s: %w", store.Address(), err)
		}
	}
	return p, nil
}

func (p *part) readPins(ctx context.Context, store Store) (err error) {
	p.Pins, err = ask(ctx, store.Base().(base.Lister).Pins)
	return err
}

func (p *part) readWorkers(ctx context.Context, store Store) error {
	snapshot, err := listWorkers(ctx, store)
	if err != nil {
		return err
	}
	p.Identity, p.NextWorker = snapshot.Identity, snapshot.NextWorker
	for _, entry := range snapshot.Entries {
		p.workers[entry.Worker] = entry.Data
	}
	if p.Identity != nil && p.checkIdentity() == nil && p.identity().Parent != snapshot.Parent {
		return errors.New("the cluster's worker records were deleted and its identity was not, so which workers are in use is unknown")
	}
	return p.checkIdentity()
}

func (p *part) readSpaces(ctx context.Context, store Store) error {
	if p.Pins.CountersInDatabase() {
		return nil // a node may have written one back here, from a note that predates a move
	}
	names, err := ask(ctx, store.Base().(base.Lister).SpaceNames)
	for i := 0; i < len(names) && err == nil; i++ {
		p.spaces[names[i]], err = ask(ctx, func(ctx context.Context) ([]byte, error) { return store.SpaceDefinition(ctx, names[i]) })
	}
	return err
}

func (p *part) readRecords(ctx context.Context, store Store) error {
	if p.Pins.CountersInDatabase() {
		return nil
	}
	for _, prefix := range []string{numbering.DefinitionPrefix, numbering.RetiredPrefix} {
		items, err := ask(ctx, func(ctx context.Context) ([]base.Item, error) { return numbering.Records(ctx, store.Base(), prefix) })
		if err != nil {
			return err
		}
		for _, item := range items {
			p.records[item.Key] = item.Value
		}
	}
	return p.checkRecords()
}

func (p *part) readTags(ctx context.Context, store Store) error {
	if p.Pins.CountersInDatabase() {
		return nil
	}
	names, err := ask(ctx, store.TagNames)
	if err != nil {
		return err
	}
	var adding sync.Mutex
	return eachTag(ctx, names, func(ctx context.Context, name string) error {
		tag, err := ask(ctx, func(ctx context.Context) (segment.Tag, error) { return segment.Read(ctx, store, name) })
		adding.Lock()
		defer adding.Unlock()
		p.tags[name] = tag
		return err
	})
}

// count adds the parts to the report.
func (r *Report) count(parts ...part) {
	for _, p := range parts {
		r.Workers += int64(len(p.workers))
		r.Spaces += int64(len(p.spaces))
		r.Tags += int64(len(p.definitions()))
		for name := range p.tags {
			if !strings.HasPrefix(name, shortcode.CounterPrefix) {
				r.Tags++
			}
		}
	}
}
