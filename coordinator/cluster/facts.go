package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/shortcode"
)

// A node notes these facts, each followed by a space's name, to put them back after a loss.
const (
	// spaceFact is a definition. A space that was created anew would have another key, and so could
	// give any of the old codes again.
	spaceFact = "space/"
	// reuseFact is a reuse. Were it forgotten, the same codes would be the next to be reused.
	reuseFact = "reuse/"
)

const restoreTimeout = 2 * time.Second

// reuse is one call that gave ended codes a new value. It has the version of the note.
type reuse struct {
	Numbers []int64 `json:"numbers"`
	EndsMs  int64   `json:"ends"`
	// ValueSum tells the new value from the old one. The value itself is the user's, and is not noted.
	ValueSum uint32 `json:"valueSum"`
}

func encodeReuse(numbers []int64, value []byte, ttl time.Duration) []byte {
	r := reuse{numbers, base.Never, crc32.ChecksumIEEE(value)}
	if ttl != 0 {
		r.EndsMs = time.Now().Add(ttl).UnixMilli()
	}
	data, _ := json.Marshal(r) // numbers cannot fail
	return data
}

// restoreFact returns the fence.Settings.Restore of a store.
func restoreFact(to store) func(ctx context.Context, key string, data []byte) error {
	return func(ctx context.Context, key string, data []byte) error {
		if name, ok := strings.CutPrefix(key, spaceFact); ok {
			ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
			defer cancel()
			if err := to.CreateSpace(ctx, name, data); !errors.Is(err, shortcode.ErrSpaceExists) {
				return err
			}
		}
		// A note can come to ZooKeeper, which has no stored codes, from the database that it replaced.
		db, isDatabase := to.(database)
		if name, ok := strings.CutPrefix(key, reuseFact); ok && isDatabase {
			return retireLostCodes(ctx, db, name, data)
		}
		return nil
	}
}

// retireLostCodes revokes the reused codes whose new value the store has lost, and keeps them from
// being reused again for as long as they would have lived.
func retireLostCodes(ctx context.Context, db database, space string, fact []byte) error {
	var r reuse
	if err := json.Unmarshal(fact, &r); err != nil {
		return err
	}
	var lost []base.Code
	for _, number := range r.Numbers {
		ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
		value, err := db.CodeValue(ctx, space, number)
		cancel()
		switch {
		case err == nil && crc32.ChecksumIEEE(value) == r.ValueSum:
		case err == nil, errors.Is(err, shortcode.ErrExpired), errors.Is(err, shortcode.ErrRevoked), errors.Is(err, shortcode.ErrUnknownCode):
			lost = append(lost, base.Code{Number: number, EndsMs: r.EndsMs, Revoked: true})
		default:
			return err
		}
	}
	if len(lost) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	return db.Base().(base.Rows).LoadCodes(ctx, space, lost)
}
