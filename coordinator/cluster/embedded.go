package cluster

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/cluster/internal/transfer"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/group"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// EmbeddedFile is the name of the embedded store in a data folder.
const EmbeddedFile = "firn.db"

const (
	embeddedTimeout     = 2 * time.Second
	creationsPerReading = 1000
)

// leftBehind is what the embedded store still has, for a process that has been given a server. To
// create any of it anew on the server would repeat its values.
type leftBehind struct {
	// tags has the names by their lower case. They include the counters of the code spaces, and the
	// roots of business numbers.
	tags map[string]string
	// address is the embedded store's, and servers the stores to bring them over to.
	address string
	servers Config
}

// findLeftBehind finds nothing unless there is a server, and an embedded store that has not been moved.
func (s *Stores) findLeftBehind(ctx context.Context, dataDir string) (leftBehind, error) {
	path := filepath.Join(dataDir, EmbeddedFile)
	if _, err := os.Stat(path); dataDir == "" || err != nil || s.zooKeeper == nil && s.database.Base().Local() {
		return leftBehind{}, nil
	}
	embedded, err := sqlstore.OpenSQLite(path)
	if err != nil {
		return leftBehind{}, err
	}
	defer embedded.Close()
	if slices.Contains(s.Addresses(), embedded.Address()) {
		return leftBehind{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, embeddedTimeout)
	defer cancel()
	if moved, err := transfer.IsMoved(ctx, embedded); moved || err != nil {
		return leftBehind{}, err
	}
	names, err := embedded.TagNames(ctx)
	left := leftBehind{tags: map[string]string{}, address: embedded.Address(), servers: s.config}
	for _, name := range names {
		if _, isRoot, _ := numbering.OwnerOf(name); isRoot || !strings.HasPrefix(name, base.HiddenTagPrefix) {
			left.tags[strings.ToLower(name)] = name
		}
	}
	return left, err
}

// has counts a tag of business numbers too.
func (l leftBehind) has(tag string) bool {
	return l.tags[strings.ToLower(tag)] != "" || l.tags[strings.ToLower(numbering.RootName(tag))] != ""
}

// adviseOnTag is for any caller, so it names no path and no server.
func (l leftBehind) adviseOnTag(name string) string {
	if !l.has(name) {
		return ""
	}
	return "it was left in this node's embedded store; move that store, as the node's log says"
}

func (l leftBehind) adviseOnSpace(name string) string {
	return l.adviseOnTag(shortcode.CounterPrefix + name)
}

// warn logs the names that the server lacks, as soon as it answers.
func (l leftBehind) warn(ctx context.Context, server segment.Finder, log zerolog.Logger) {
	const namesPerCall, mostNamed = 1000, 10
	lacking := maps.Clone(l.tags)
	for page := range slices.Chunk(slices.Collect(maps.Keys(l.tags)), namesPerCall) {
		keepTrying(ctx, func(attempt context.Context) bool {
			found, err := server.FindTags(attempt, page, true)
			for _, tag := range found {
				delete(lacking, strings.ToLower(tag.Name))
			}
			return err == nil
		})
	}
	if len(lacking) == 0 || ctx.Err() != nil {
		return
	}
	var named []string
	for _, name := range slices.Sorted(maps.Values(lacking))[:min(len(lacking), mostNamed)] {
		named = append(named, describeTag(name))
	}
	log.Warn().Int("count", len(lacking)).Strs("names", named).AnErr(remedy.LogKey, remedy.New(remedy.MoveEmbedded, l.address, l.servers)).
		Msg("the embedded store in the data folder has tags or code spaces that the server lacks; to bring them over, move that store")
}

func describeTag(name string) string {
	if owner, _, ok := numbering.OwnerOf(name); ok {
		return "tag " + owner
	}
	if space, ok := strings.CutPrefix(name, shortcode.CounterPrefix); ok {
		return "code space " + space
	}
	return "tag " + name
}

// leftBehindError is a [segment.ErrInvalid] in its own words.
type leftBehindError string

func (e leftBehindError) Error() string { return string(e) }
func (leftBehindError) Unwrap() error   { return segment.ErrInvalid }

// mindingEmbedded refuses to create anew what was left behind. A code space begins with its tag.
type mindingEmbedded struct {
	placement.Catalog
	// readings lets the creations that arrive together, as in an import, share one reading.
	readings *group.Queue[leftBehind]
}

func (s *Stores) mindEmbedded(catalog placement.Catalog) mindingEmbedded {
	read := func(ctx context.Context, calls []*leftBehind, _ bool) error {
		left, err := s.findLeftBehind(ctx, s.config.DataDir)
		for _, call := range calls {
			*call = left
		}
		return err
	}
	return mindingEmbedded{catalog, &group.Queue[leftBehind]{Trip: read, Lanes: 1, MaxCalls: creationsPerReading}}
}

func (c mindingEmbedded) CreateTag(ctx context.Context, tag segment.Tag) error {
	if err := c.checkNotLeft(ctx, tag.Name); err != nil {
		return err
	}
	return c.Catalog.CreateTag(ctx, tag)
}

func (c mindingEmbedded) checkNotLeft(ctx context.Context, name string) error {
	left, err := c.readings.Do(ctx, leftBehind{})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return remedy.Attach(leftBehindError(fmt.Sprintf("the embedded store may have that name, and cannot be read: %v; mend it, or give another data folder", err)),
			remedy.CheckDataDir)
	}
	if left.has(name) {
		found, err := c.FindTags(ctx, []string{name, numbering.RootName(name)}, true)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return remedy.Attach(leftBehindError(fmt.Sprintf("the embedded store in the data folder has %s, and a new one would repeat its values; to bring it over, move that store",
				describeTag(name))), remedy.MoveEmbedded, left.address, left.servers)
		}
	}
	return nil
}
