package placement

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	countersKey = "counters"
	countersJob = "counters"
)

// CounterStore is a store that can hold counters, and the code spaces that draw on them.
type CounterStore interface {
	shortcode.Catalog
	segment.Finder
	Pinner
}

// Catalog is a shortcode.Catalog that finds tags and lists spaces without listing every tag.
type Catalog interface {
	shortcode.Catalog
	segment.Finder
	spaceLister
}

type spaceLister interface {
	SpaceNames(ctx context.Context) ([]string, error)
}

// Counters returns the counters and code spaces of a ZooKeeper cluster, wherever they are pinned. The database may
// be nil. Nothing is called before the first use, and nothing is pinned before the first write.
//
// While the counters are in a database other than this one, calls fail with an error that wraps
// [errors.ErrUnsupported]. If they turn out to be in ZooKeeper despite a database, note is told once.
func Counters(zooKeeper, database CounterStore, note func(message string)) Catalog {
	return &counters{zooKeeper: zooKeeper, database: database, note: note}
}

type counters struct {
	zooKeeper, database CounterStore
	note                func(string)
	// home is set once the pin is known, and spares later calls the trip to ZooKeeper.
	home atomic.Pointer[CounterStore]
}

// refusal is an errors.ErrUnsupported in its own words.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return errors.ErrUnsupported }

func (c *counters) CreateTag(ctx context.Context, tag segment.Tag) error {
	store, err := c.pin(ctx)
	if err != nil {
		return err
	}
	return store.CreateTag(ctx, tag)
}

func (c *counters) TagNames(ctx context.Context) ([]string, error) {
	store, _, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	return store.TagNames(ctx)
}

func (c *counters) FindTags(ctx context.Context, names []string, anyCase bool) ([]segment.Tag, error) {
	store, _, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	return store.FindTags(ctx, names, anyCase)
}

func (c *counters) SpaceNames(ctx context.Context) ([]string, error) {
	store, _, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	lister, ok := store.(spaceLister)
	if !ok {
		return nil, refusal("the counters' store cannot list its code spaces")
	}
	return lister.SpaceNames(ctx)
}

func (c *counters) CreateSpace(ctx context.Context, name string, definition []byte) error {
	store, err := c.pin(ctx)
	if err != nil {
		return err
	}
	return store.CreateSpace(ctx, name, definition)
}

func (c *counters) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	store, _, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	return store.SpaceDefinition(ctx, name)
}

var errWouldWrite = errors.New("the counters' place must be pinned before a write")

func (c *counters) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	store, pinned, err := c.find(ctx)
	if err != nil {
		return err
	}
	if !pinned {
		// Only the update knows whether this is a write, so try it without letting it through.
		err := store.UpdateTag(ctx, name, func(tag segment.Tag) (int64, error) {
			next, err := update(tag)
			if err == nil && next != tag.Next {
				err = errWouldWrite
			}
			return next, err
		})
		if !errors.Is(err, errWouldWrite) {
			return err
		}
		if store, err = c.pin(ctx); err != nil {
			return err
		}
	}
	return store.UpdateTag(ctx, name, update)
}

// StoreOf returns the store behind a catalog. With pin set, that becomes the counters' place for good.
func StoreOf(ctx context.Context, catalog Catalog, pin bool) (segment.Source, error) {
	c, placed := catalog.(*counters)
	if !placed {
		return catalog, nil
	} else if pin {
		return c.pin(ctx)
	}
	store, _, err := c.find(ctx)
	return store, err
}

// find returns the store that the counters are pinned to, or else the one that pin would propose.
func (c *counters) find(ctx context.Context) (store CounterStore, pinned bool, err error) {
	if home := c.home.Load(); home != nil {
		return *home, true, nil
	}
	place, err := c.zooKeeper.Pin(ctx, countersKey, "")
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("ask ZooKeeper where the counters live: %w", err)
	case place != "":
		store, err = c.settle(ctx, place)
		return store, true, err
	case c.database != nil:
		return c.database, false, nil
	}
	return c.zooKeeper, false, nil
}

// pin returns the store that the counters are pinned to, which is another node's choice if that came first.
func (c *counters) pin(ctx context.Context) (CounterStore, error) {
	store, pinned, err := c.find(ctx)
	if err != nil || pinned {
		return store, err
	}
	place := here
	if c.database != nil {
		if err := checkNoOtherDatabase(ctx, c.zooKeeper, c.database, databaseKey, databaseJob); err != nil {
			return nil, err
		}
		if place, err = placeOf(ctx, databaseKind, c.database); err != nil {
			return nil, err
		}
	}
	if place, err = c.zooKeeper.Pin(ctx, countersKey, place); err != nil {
		return nil, fmt.Errorf("tell ZooKeeper where the counters live: %w", err)
	}
	return c.settle(ctx, place)
}

// settle remembers the store at a place. A refusal is not remembered, so that it ends with its cause.
func (c *counters) settle(ctx context.Context, place string) (CounterStore, error) {
	store := c.zooKeeper
	if place != here {
		if err := checkDatabase(ctx, place, c.database, countersJob); err != nil {
			return nil, err
		}
		store = c.database
	}
	if c.home.CompareAndSwap(nil, &store) && place == here && c.database != nil {
		c.note("counters stay in ZooKeeper, where they were first used; adding a database does not move them")
	}
	return store, nil
}
