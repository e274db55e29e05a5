package placement

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	databaseKey = "database"
	databaseJob = "stored codes and idempotency keys"
)

// Database is a store that can hold what ZooKeeper cannot.
type Database interface {
	shortcode.Vault
	once.Ledger
	Pinner
}

// ClusterDatabase returns the database as that of a ZooKeeper cluster, which it is pinned as at the
// first use of a stored code or of the ledger. Nothing is called before that.
//
// While the cluster has another database, for these or for its counters, calls fail with an error
// that wraps [errors.ErrUnsupported].
func ClusterDatabase(zooKeeper Pinner, database Database) Database {
	return &clusterDatabase{Pinner: database, zooKeeper: zooKeeper, database: database}
}

// PinDatabase makes the database that of the ZooKeeper cluster, or fails as [ClusterDatabase] does.
func PinDatabase(ctx context.Context, zooKeeper, database Pinner) error {
	place, err := zooKeeper.Pin(ctx, databaseKey, "")
	if err != nil {
		return fmt.Errorf("ask ZooKeeper where the %s live: %w", databaseJob, err)
	}
	if place == "" {
		if err := checkNoOtherDatabase(ctx, zooKeeper, database, countersKey, countersJob); err != nil {
			return err
		}
		if place, err = placeOf(ctx, databaseKind, database); err != nil {
			return err
		}
		if place, err = zooKeeper.Pin(ctx, databaseKey, place); err != nil {
			return fmt.Errorf("tell ZooKeeper where the %s live: %w", databaseJob, err)
		}
	}
	return checkDatabase(ctx, place, database, databaseJob)
}

// checkNoOtherDatabase comes before a job is pinned to a database. A node has one database, so none
// could serve a cluster whose jobs were in two.
func checkNoOtherDatabase(ctx context.Context, zooKeeper, database Pinner, otherKey, otherJob string) error {
	place, err := zooKeeper.Pin(ctx, otherKey, "")
	if err != nil {
		return fmt.Errorf("ask ZooKeeper where the %s live: %w", otherJob, err)
	}
	if !strings.HasPrefix(place, databaseKind) {
		return nil
	}
	return checkDatabase(ctx, place, database, otherJob)
}

// checkDatabase refuses unless the place of a job is the database, which may be nil.
func checkDatabase(ctx context.Context, place string, database Pinner, job string) error {
	switch {
	case !strings.HasPrefix(place, databaseKind):
		return refusal(fmt.Sprintf("this cluster's %s live at %.60q, which this firn does not know; upgrade firn", job, place))
	case database == nil:
		return remedy.Attach(refusal(fmt.Sprintf("this cluster's %s live in a database; give that of the other nodes", job)), remedy.GiveDatabase)
	}
	if same, err := isAt(ctx, place, databaseKind, database); same || err != nil {
		return err
	}
	return remedy.Attach(refusal(fmt.Sprintf("this cluster's %s live in another database than %s, or it has lost its data; give the database of the other nodes, or %s",
		job, database.Address(), manual)), remedy.GiveDatabase)
}

// clusterDatabase does not embed the database, so that no later method of it can skip the pin.
type clusterDatabase struct {
	Pinner
	zooKeeper Pinner
	database  Database
	pinned    atomic.Bool
}

func (d *clusterDatabase) pin(ctx context.Context) error {
	if d.pinned.Load() {
		return nil
	}
	if err := PinDatabase(ctx, d.zooKeeper, d.database); err != nil {
		return err
	}
	d.pinned.Store(true)
	return nil
}

func (d *clusterDatabase) PutCodes(ctx context.Context, space string, numbers []int64, value []byte, ttl time.Duration) error {
	if err := d.pin(ctx); err != nil {
		return err
	}
	return d.database.PutCodes(ctx, space, numbers, value, ttl)
}

func (d *clusterDatabase) ReuseCodes(ctx context.Context, space string, count int, cooldown time.Duration, value []byte, ttl time.Duration) ([]int64, error) {
	if err := d.pin(ctx); err != nil {
		return nil, err
	}
	return d.database.ReuseCodes(ctx, space, count, cooldown, value, ttl)
}

func (d *clusterDatabase) CodeValue(ctx context.Context, space string, number int64) ([]byte, error) {
	if err := d.pin(ctx); err != nil {
		return nil, err
	}
	return d.database.CodeValue(ctx, space, number)
}

func (d *clusterDatabase) RevokeCode(ctx context.Context, space string, number int64) error {
	if err := d.pin(ctx); err != nil {
		return err
	}
	return d.database.RevokeCode(ctx, space, number)
}

func (d *clusterDatabase) Claim(ctx context.Context, key once.Key, claim once.Claim) (once.Entry, error) {
	if err := d.pin(ctx); err != nil {
		return once.Entry{}, err
	}
	return d.database.Claim(ctx, key, claim)
}

func (d *clusterDatabase) Finish(ctx context.Context, key once.Key, token string, result []byte, retention time.Duration) error {
	if err := d.pin(ctx); err != nil {
		return err
	}
	return d.database.Finish(ctx, key, token, result, retention)
}

func (d *clusterDatabase) Abandon(ctx context.Context, key once.Key, token string) error {
	if err := d.pin(ctx); err != nil {
		return err
	}
	return d.database.Abandon(ctx, key, token)
}

func (d *clusterDatabase) IsFinished(ctx context.Context, key once.Key) (bool, error) {
	if err := d.pin(ctx); err != nil {
		return false, err
	}
	return d.database.IsFinished(ctx, key)
}

func (d *clusterDatabase) EachFinished(ctx context.Context, scope string, visit func(name string) error) error {
	if err := d.pin(ctx); err != nil {
		return err
	}
	return d.database.EachFinished(ctx, scope, visit)
}

func (d *clusterDatabase) Sweep(ctx context.Context, limit int) (int, error) {
	if err := d.pin(ctx); err != nil {
		return 0, err
	}
	return d.database.Sweep(ctx, limit)
}
