package numbering

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/serial"
)

const (
	// Calls share a look-up, whose pace bounds what a flood of unknown names costs.
	callsPerLookUp   = base.MaxPage - 1
	lookUpsPerSecond = 50
	// maxRetired bounds the retired counters that a node remembers.
	maxRetired = 10_000
	// patienceAfterFailure is short, so that an outage is refused promptly and its end is still seen.
	patienceAfterFailure = 200 * time.Millisecond
)

// catalog is what a node knows of the store's definitions. It is replaced, and never changed.
type catalog struct {
	news    []byte
	tags    map[string]*tag // by name in lower case
	retired map[string]bool // plain counters, by name
}

// lookUp asks for the news, and for the tombstone of a plain counter unless that is empty.
type lookUp struct{ counter string }

// Find implements [serial.Issuer]. It does not allocate.
func (s *Service) Find(ctx context.Context, name string) (serial.Tag, error) {
	known := s.known.Load()
	if known == nil {
		return s.FindNow(ctx, name)
	}
	if known.retired[name] {
		return nil, retired(name)
	}
	switch t := known.tagInAnyCase(name); {
	case t == nil:
	case t.damage != nil:
		return nil, s.explain(t.damage)
	case t.Name != name:
	case t.Retired:
		return nil, retired(name)
	default:
		return t, nil
	}
	return nil, nil //nolint:nilnil // the interface's answer for a plain counter
}

func (c *catalog) tagInAnyCase(name string) *tag {
	var buffer [serial.MaxNameBytes]byte
	if len(c.tags) == 0 || len(name) > len(buffer) {
		return nil
	}
	lower := append(buffer[:0], name...)
	for i, letter := range lower {
		if 'A' <= letter && letter <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return c.tags[string(lower)]
}

func retired(name string) error {
	return fmt.Errorf("%w: %s gives no more values; use another tag", serial.ErrRetired, name)
}

// FindNow implements [serial.Issuer].
func (s *Service) FindNow(ctx context.Context, name string) (serial.Tag, error) {
	if err := segment.CheckName(name); err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err := s.refresh(ctx, lookUp{}, patienceAfterFailure); err != nil {
		return nil, s.explain(err)
	}
	return s.Find(ctx, name)
}

// CheckRetired implements [serial.Issuer].
func (s *Service) CheckRetired(ctx context.Context, name string) error {
	if err := segment.CheckName(name); err != nil {
		return err
	}
	if err := s.refresh(ctx, lookUp{strings.Clone(name)}, patienceAfterFailure); err != nil {
		return s.explain(err)
	}
	_, err := s.Find(ctx, name)
	return err
}

// refresh waits as long as any call to the store, or for the given time if the last one failed.
func (s *Service) refresh(ctx context.Context, call lookUp, afterFailure time.Duration) error {
	patience, failure := callTimeout, s.failure.Load()
	if failure != nil {
		patience = afterFailure
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := s.lookUps.Do(ctx, call)
	switch {
	case err == nil:
		s.failure.Store(nil)
	case failure != nil && ctx.Err() != nil:
		return *failure
	default:
		s.failure.Store(&err)
	}
	return err
}

// lookUpAll reads the definitions again if there is news.
func (s *Service) lookUpAll(ctx context.Context, calls []*lookUp, _ bool) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	home, err := s.config.Locate(ctx, false)
	if err == nil {
		err = home.Gate.Readable(ctx)
	}
	if err != nil {
		return err
	}
	keys := []string{newsKey}
	for _, call := range calls {
		if call.counter != "" && !slices.Contains(keys, retiredKey(call.counter)) {
			keys = append(keys, retiredKey(call.counter))
		}
	}
	items, err := get(ctx, home.Store.Base(), keys...)
	if err != nil {
		return err
	}
	old := s.known.Load()
	fresh, err := old.withRetired(items)
	if err != nil {
		return err
	}
	if old == nil || !bytes.Equal(old.news, fresh.news) {
		if fresh.tags, err = s.readTags(ctx, home.Store.Base(), fresh.tags); err != nil {
			return err
		}
	}
	s.home.Store(&nodeHome{home, home.Gate.(*fence.Watch)})
	s.known.Store(fresh)
	return nil
}

// withRetired returns a copy of the catalog, which may be nil, with the news and the tombstones among the items.
func (c *catalog) withRetired(items []base.Item) (*catalog, error) {
	fresh := catalog{news: items[0].Value}
	if c != nil {
		fresh.tags, fresh.retired = c.tags, c.retired
	}
	var names []string
	for _, item := range items {
		var err error
		switch {
		case item.Version == 0:
		case item.Key == newsKey && (c == nil || !bytes.Equal(c.news, item.Value)):
			var n news
			n, err = decode[news](item)
			names = append(names, n.Retired...)
		case strings.HasPrefix(item.Key, RetiredPrefix):
			// One that cannot be read leaves its counter used up.
			if stone, _ := decode[tombstone](item); !fresh.retired[stone.Name] {
				names = append(names, stone.Name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if len(names) > 0 {
		kept := map[string]bool{}
		if len(fresh.retired)+len(names) <= maxRetired {
			maps.Copy(kept, fresh.retired)
		}
		for _, name := range names {
			kept[name] = name != ""
		}
		fresh.retired = kept
	}
	return &fresh, nil
}

// readTags keeps the tags that have not changed.
func (s *Service) readTags(ctx context.Context, state base.Store, old map[string]*tag) (map[string]*tag, error) {
	items, err := Records(ctx, state, DefinitionPrefix)
	tags := map[string]*tag{}
	for _, item := range items {
		name := strings.TrimPrefix(item.Key, DefinitionPrefix)
		switch t := old[name]; {
		case t == nil:
			tags[name] = s.newTag(item, new(usage))
		case bytes.Equal(t.item.Value, item.Value):
			tags[name] = t
		default:
			tags[name] = s.newTag(item, t.usage)
		}
	}
	return tags, err
}
