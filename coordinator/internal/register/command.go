package register

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// commandTimeout bounds each of a command's calls to a store.
const commandTimeout = 10 * time.Second

// Command is a command's access to one issued or stored space. Its gates are *fence.Operator.
type Command struct {
	Space    *shortcode.OpenSpace
	Counters Store
	// Database and Vault are nil without a database. Pin makes that the cluster's.
	Database *Store
	Vault    shortcode.Vault
	Pin      func(context.Context) error
	// OnProgress is told how many codes a step has handled. The total is 0 if it is not known.
	OnProgress func(step string, done, total int64)
	OnNotice   func(message string)
}

func (c Command) name() string   { return c.Space.Space().Name }
func (c Command) isStored() bool { return c.Space.Space().Kind == shortcode.KindStored }

// keepsBatches reports whether the counters are in the database.
func (c Command) keepsBatches() bool {
	_, isDatabase := c.Counters.Base().(base.Books)
	return isDatabase
}

var (
	errNeedsDatabase = remedy.Attach(fmt.Errorf("%w: this needs a database; give that of the nodes", errors.ErrUnsupported), remedy.GiveDatabase)
	errNoBatches     = remedy.Attach(fmt.Errorf("%w: batches need a database, and this cluster keeps its counters in ZooKeeper; "+
		"move them to one", errors.ErrUnsupported), remedy.MoveCounters)

	validBatch = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.-]{0,63}$`)
)

// CheckBatch returns an error that wraps [shortcode.ErrInvalid] unless a batch may have the name.
func CheckBatch(name string) error {
	if !validBatch.MatchString(name) {
		return fmt.Errorf("%w batch name %.40q: want 1 to 64 letters, digits and _ . -, starting with a letter or a digit", shortcode.ErrInvalid, name)
	}
	return nil
}

func bounded(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return call(ctx)
}

// spans returns those of a batch, which must exist, or for "" all of them.
func (c Command) spans(ctx context.Context, batch string) (found spans, _ error) {
	if c.Database != nil { // also beside counters in ZooKeeper, as a move may have brought batches
		err := bounded(ctx, func(ctx context.Context) (err error) {
			found, err = c.Database.readSpans(ctx, c.name())
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if batch == "" {
		return found, nil
	} else if found = found.of(batch); len(found) == 0 {
		return nil, fmt.Errorf("%w batch %.70q: space %s has none of that name", shortcode.ErrInvalid, batch, c.name())
	}
	return found, nil
}

// reserved returns the least number that nobody has reserved.
func (c Command) reserved(ctx context.Context) (next int64, err error) {
	err = bounded(ctx, func(ctx context.Context) error {
		tag, err := segment.Read(ctx, c.Counters, counterOf(c.name()))
		next = min(tag.Next, c.end())
		return err
	})
	return next, err
}

// end is the first number that the space's counter never gives.
func (c Command) end() int64 { return min(c.Space.Space().Format.MaxNumber(), base.Never-1) + 1 }

func (c Command) records(ctx context.Context, codes []shortcode.Code) (records []shortcode.Record, err error) {
	if c.Database == nil || len(codes) == 0 {
		return make([]shortcode.Record, len(codes)), nil
	}
	err = bounded(ctx, func(ctx context.Context) (err error) {
		records, err = c.Database.readRecords(ctx, c.name(), codes)
		return err
	})
	return records, err
}

// now returns the time of the store that ends codes.
func (c Command) now(ctx context.Context) (now time.Time, err error) {
	if c.Database == nil {
		return time.Now(), nil
	}
	err = bounded(ctx, func(ctx context.Context) error {
		nowMs, err := c.Database.Store.(interface {
			Now(ctx context.Context) (int64, error)
		}).Now(ctx)
		now = time.UnixMilli(nowMs)
		return err
	})
	return now, err
}
