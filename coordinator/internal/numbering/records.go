package numbering

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

// format is the version of all that this package stores.
const format = 1

// The keys in the key-value table. A prefix is followed by a tag's name in lower case.
const (
	// DefinitionPrefix has the tags of business numbers, retired or not.
	DefinitionPrefix = "serials/"
	// RetiredPrefix has the plain counters that are retired.
	RetiredPrefix = "retired/"
	newsKey       = "serial-news"
)

const (
	counterPrefix = base.HiddenTagPrefix
	rootPart      = "root"

	maxDefinitions = 10_000
	maxNewsNames   = 256
	maxRaces       = 100
)

// RootName returns the name of a definition's root tag.
func RootName(name string) string { return counterPrefix + rootPart + ":" + name }

func periodName(name string, period serial.Date) string {
	return fmt.Sprint(counterPrefix, int(period), ":", name)
}

// OwnerOf returns the definition that a counter belongs to, if any, and whether it is the root.
func OwnerOf(counter string) (name string, isRoot, ok bool) {
	rest, ok := strings.CutPrefix(counter, counterPrefix)
	part, name, _ := strings.Cut(rest, ":")
	return name, part == rootPart, ok && (part == rootPart || strings.Trim(part, "0123456789") == "")
}

func definitionKey(name string) string { return DefinitionPrefix + strings.ToLower(name) }
func retiredKey(name string) string    { return RetiredPrefix + strings.ToLower(name) }

// versioned begins every record.
type versioned struct {
	Version int `json:"format"`
}

func (v versioned) version() int { return v.Version }

type storedDefinition struct {
	versioned
	Name    string        `json:"name"`
	Format  string        `json:"text,omitempty"`
	Reset   serial.Reset  `json:"reset,omitempty"`
	Zone    string        `json:"zone,omitempty"`
	Keyed   bool          `json:"keyed,omitempty"`
	Keep    time.Duration `json:"keepNs,omitempty"`
	Start   int64         `json:"start"`
	Step    int64         `json:"step"`
	Strict  bool          `json:"strict,omitempty"`
	Secret  []byte        `json:"secret,omitempty"`
	Retired bool          `json:"retired,omitempty"`
}

// tombstone is a plain counter that is retired.
type tombstone struct {
	versioned
	Name string `json:"name"`
	// Next is where it stood. The counter itself is then moved to its end, which stops released nodes too.
	Next int64 `json:"next"`
}

// news is rewritten after every change, so that nodes need to watch only one key.
type news struct {
	versioned
	Change string `json:"change"` // random
	// Retired are the last plain counters to be retired, whose buffers nodes must stop serving.
	Retired []string `json:"retired,omitempty"`
}

func encode[T any](record T) []byte {
	data, _ := json.Marshal(record) // this package's types cannot fail
	return data
}

// decode does not quote the value, as it may hold a secret.
func decode[T interface{ version() int }](item base.Item) (record T, _ error) {
	if json.Unmarshal(item.Value, &record) != nil || record.version() != format {
		return record, unreadable("the store's key " + item.Key)
	}
	return record, nil
}

func unreadable(what string) error {
	return fmt.Errorf("%w: %s is not valid in format %d; upgrade firn", base.ErrIncompatible, what, format)
}

func encodeDefinition(d serial.Definition) []byte {
	return encode(storedDefinition{versioned{format}, d.Name, d.Format, d.Reset, d.Zone, d.Keyed, d.Keep, d.Start, d.Step, d.Strict, d.Secret, d.Retired})
}

// DecodeDefinition reads an item under [DefinitionPrefix].
func DecodeDefinition(item base.Item) (serial.Definition, *serial.Printer, error) {
	s, err := decode[storedDefinition](item)
	if err != nil {
		return serial.Definition{}, nil, err
	}
	d := serial.Definition{
		Name: s.Name, Format: s.Format, Reset: s.Reset, Zone: s.Zone, Keyed: s.Keyed, Keep: s.Keep,
		Start: s.Start, Step: s.Step, Strict: s.Strict, Secret: s.Secret, Retired: s.Retired,
	}
	printer, err := serial.NewPrinter(d)
	if err != nil || definitionKey(d.Name) != item.Key {
		return serial.Definition{}, nil, unreadable("the store's key " + item.Key)
	}
	return d, printer, nil
}

// get is [base.Store.Get], for which a store that cannot have the table has no keys.
func get(ctx context.Context, state base.Store, keys ...string) ([]base.Item, error) {
	reading, err := state.Get(ctx, keys...)
	if errors.Is(err, base.ErrNoTable) {
		return make([]base.Item, len(keys)), nil
	}
	return reading.Items, err
}

// Records returns all the items under a prefix.
func Records(ctx context.Context, state base.Store, prefix string) (all []base.Item, _ error) {
	for after := ""; ; after = all[len(all)-1].Key {
		page, err := state.Scan(ctx, prefix, after, base.MaxPage)
		if errors.Is(err, base.ErrNoTable) {
			return nil, nil
		} else if all = append(all, page...); err != nil || len(page) < base.MaxPage {
			return all, err
		}
	}
}

// rewrite replaces a key's value with what edit makes of it, whoever else is writing.
func rewrite(ctx context.Context, state base.Store, key string, edit func(base.Item) ([]byte, error)) (err error) {
	for range maxRaces {
		var reading base.Reading
		var value []byte
		if reading, err = state.Get(ctx, key); err != nil {
			return err
		}
		if value, err = edit(reading.Items[0]); err != nil {
			return err
		}
		if _, err = state.Swap(ctx, key, reading.Items[0].Version, value); !errors.Is(err, base.ErrChanged) {
			break
		}
	}
	return err
}

// Load writes a record as a copy has it.
func Load(ctx context.Context, state base.Store, key string, value []byte) error {
	return rewrite(ctx, state, key, func(base.Item) ([]byte, error) { return value, nil })
}

// Announce makes every node read the definitions again, and stop serving the given plain counters.
func Announce(ctx context.Context, state base.Store, retired ...string) error {
	return rewrite(ctx, state, newsKey, func(item base.Item) (_ []byte, err error) {
		var n news
		if item.Version != 0 {
			n, err = decode[news](item)
		}
		n.Retired = append(n.Retired, retired...)
		return encode(news{versioned{format}, rand.Text(), n.Retired[max(len(n.Retired)-maxNewsNames, 0):]}), err
	})
}

// createRoot leaves a root that exists, as after an interrupted creation.
func createRoot(ctx context.Context, counters segment.Source, d serial.Definition) error {
	err := counters.CreateTag(ctx, segment.Tag{Name: RootName(d.Name), Step: d.Step, Delta: 1})
	if errors.Is(err, segment.ErrTagExists) {
		_, err = segment.Read(ctx, counters, RootName(d.Name))
	}
	if errors.Is(err, segment.ErrUnknownTag) {
		return segment.ErrTagExists // in another case
	}
	return err
}

// Restore puts back a definition that a node has noted, with its root, unless the store has them.
func Restore(ctx context.Context, state base.Store, counters segment.Source, key string, data []byte) error {
	d, _, err := DecodeDefinition(base.Item{Key: key, Value: data})
	if err != nil {
		return err
	}
	if err := createRoot(ctx, counters, d); err != nil && !errors.Is(err, segment.ErrTagExists) {
		return err
	}
	if _, err := state.Swap(ctx, key, 0, data); err != nil && !errors.Is(err, base.ErrChanged) {
		return err
	}
	return Announce(ctx, state)
}
