package placement

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// This file has what an export, an import or a move needs to know of pins.

// Pins are all the pins of one store. They are nil for a store that was not named.
type Pins map[string]string

// CheckWhole returns an error unless the stores with these pins are all the stores of one cluster.
// The datacenter is that of ZooKeeper's identity, or -1 without one.
func CheckWhole(zooKeeper, database Pins, datacenter int64) error {
	if zooKeeper == nil {
		for key, place := range database {
			if strings.HasPrefix(key, leasesPrefix) && place != here && !database.leasesHere() {
				return errors.New("the database's nodes lease their workers from ZooKeeper; name that too")
			}
		}
		return nil
	}
	for _, key := range []string{countersKey, databaseKey} {
		switch place := zooKeeper[key]; {
		case place == "" || place == here:
		case database == nil:
			return errors.New("the cluster also keeps data in a database; name that too")
		case place != databaseKind+database[idKey]:
			return fmt.Errorf("the cluster keeps its data in another database, or this one has lost it; name the database of the nodes, or %s", manual)
		}
	}
	place := database[leasesKey(datacenter)]
	if place != "" && place != zooKeeperKind+zooKeeper[idKey] || datacenter < 0 && database.leasesHere() {
		return errors.New("the database's nodes do not lease their workers from this ZooKeeper; name the stores of the nodes, and no others")
	}
	return nil
}

func (p Pins) leasesHere() bool {
	for key, place := range p {
		if strings.HasPrefix(key, leasesPrefix) && place == here {
			return true
		}
	}
	return false
}

// Datacenters returns how many datacenters use the database with these pins.
func (p Pins) Datacenters() (count int) {
	for key := range p {
		if strings.HasPrefix(key, leasesPrefix) {
			count++
		}
	}
	return count
}

// ID returns the ID by which other stores know this one, or "".
func (p Pins) ID() string { return p[idKey] }

// CountersHere reports whether the ZooKeeper with these pins keeps the counters itself.
func (p Pins) CountersHere() bool { return p[countersKey] == here }

// CountersInDatabase reports whether the ZooKeeper with these pins has left the counters to a database.
func (p Pins) CountersInDatabase() bool { return strings.HasPrefix(p[countersKey], databaseKind) }

// HasLeftCounters asks ZooKeeper what CountersInDatabase tells from its pins.
func HasLeftCounters(ctx context.Context, zooKeeper Pinner) (bool, error) {
	place, err := zooKeeper.Pin(ctx, countersKey, "")
	return Pins{countersKey: place}.CountersInDatabase(), err
}

// Within reports whether every pin is also one of the others. An ID counts only if both have one.
func (p Pins) Within(others Pins) bool {
	for key, value := range p {
		if value != others[key] && (key != idKey || others[key] != "") {
			return false
		}
	}
	return true
}

// GiveID makes sure that the store has an ID.
func GiveID(ctx context.Context, store Pinner) error {
	_, err := placeOf(ctx, "", store)
	return err
}

// PinCounters pins the counters as their first use does, and returns their store. The database may be nil.
func PinCounters(ctx context.Context, zooKeeper, database CounterStore) (CounterStore, error) {
	return (&counters{zooKeeper: zooKeeper, database: database, note: func(string) {}}).pin(ctx)
}

// PinLeasesToDatabase pins the leases as the first node with only this database does.
func PinLeasesToDatabase(ctx context.Context, database LeaseStore, datacenter int64) error {
	return (&leases{LeaseStore: database, datacenter: datacenter}).pin(ctx)
}
