package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/internal/register"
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

// reuse is one call that gave ended codes a new value. The format version of the note covers it.
type reuse struct {
	Numbers []int64 `json:"numbers"`
	EndsMs  int64   `json:"ends"`
}

func encodeReuse(numbers []int64, ttl time.Duration) []byte {
	r := reuse{numbers, base.Never}
	if ttl != 0 {
		r.EndsMs = time.Now().Add(ttl).UnixMilli()
	}
	data, _ := json.Marshal(r) // numbers cannot fail
	return data
}

// restoreFact returns the fence.Settings.Restore of a store.
func restoreFact(to store) func(ctx context.Context, key string, data []byte) error {
	return func(ctx context.Context, key string, data []byte) error {
		ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
		defer cancel()
		if strings.HasPrefix(key, numbering.DefinitionPrefix) {
			return numbering.Restore(ctx, to.Base(), to, key, data)
		}
		if name, ok := strings.CutPrefix(key, spaceFact); ok {
			if err := to.CreateSpace(ctx, name, data); !errors.Is(err, shortcode.ErrSpaceExists) {
				return err
			}
		}
		// A note can come to ZooKeeper, which has no stored codes, from the database that it replaced.
		rows, isDatabase := to.Base().(base.Rows)
		if name, ok := strings.CutPrefix(key, register.FactPrefix); ok && isDatabase {
			return register.Restore(ctx, to, name, data)
		}
		name, isReuse := strings.CutPrefix(key, reuseFact)
		var r reuse
		if !isReuse || !isDatabase || json.Unmarshal(data, &r) != nil {
			return nil
		}
		// The value is lost with the reuse, but the codes rest for as long as they would have lived.
		return rows.RetireCodes(ctx, name, r.Numbers, r.EndsMs)
	}
}
