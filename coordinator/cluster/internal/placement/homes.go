package placement

import (
	"context"
	"errors"
	"strings"
)

// Homes is which store does each job. It is nil for a job that none of the given stores does.
type Homes struct {
	Leases, Counters Pinner
	// Keys also holds the stored codes.
	Keys Pinner
	// Elsewhere explains each job that is pinned to a store which was not given.
	Elsewhere []string
}

// FindHomes reads the pins, and writes nothing. A job that is not pinned yet is where its first use
// would pin it. One of the stores may be nil.
func FindHomes(ctx context.Context, zooKeeper, database Pinner) (homes Homes, err error) {
	if zooKeeper == nil {
		return homesInDatabase(ctx, database)
	}
	homes.Leases = zooKeeper
	find := func(key, job string, unpinned Pinner) (Pinner, error) {
		place, err := zooKeeper.Pin(ctx, key, "")
		switch {
		case err != nil || place == "":
			return unpinned, err
		case place == here:
			return zooKeeper, nil
		}
		if err = checkDatabase(ctx, place, database, job); errors.Is(err, errors.ErrUnsupported) {
			homes.Elsewhere = append(homes.Elsewhere, err.Error())
			return nil, nil
		}
		return database, err
	}
	unpinned := database
	if database == nil {
		unpinned = zooKeeper
	}
	if homes.Counters, err = find(countersKey, countersJob, unpinned); err != nil {
		return Homes{}, err
	}
	if homes.Counters == nil {
		unpinned = nil // keys are never pinned to another database than the counters'
	} else {
		unpinned = database
	}
	keys, err := find(databaseKey, databaseJob, unpinned)
	homes.Keys = keys
	return homes, err
}

// homesInDatabase goes by the leases of datacenter 0, which is every cluster's without --datacenter.
func homesInDatabase(ctx context.Context, database Pinner) (Homes, error) {
	homes := Homes{Leases: database, Counters: database, Keys: database}
	place, err := database.Pin(ctx, leasesKey(0), "")
	if strings.HasPrefix(place, zooKeeperKind) {
		homes.Leases, homes.Elsewhere = nil, []string{"this cluster's leases live in ZooKeeper; give that of the nodes too"}
	}
	return homes, err
}
