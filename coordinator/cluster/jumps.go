package cluster

import (
	"context"
	"math"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/numbering"
	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// A node holds two fetches of a counter at most. These bound a fetch, unless the tag's step is greater.
const (
	// largestFetch is the default of [segment.Config.MaxStep].
	largestFetch = 1_000_000
	// fetchesPerSpace is the fewest fetches in which package shortcode uses up a space.
	fetchesPerSpace = 512
)

// Jump is the move of one counter in a recovery.
type Jump struct {
	// Tag is the counter before the jump, with what nodes have written back: Missing values.
	Tag     segment.Tag
	Missing int64
	// To is the tag's Next after the jump.
	To int64
	// Space, unless nil, is the code space whose counter this is. It has no key.
	Space *shortcode.Space
	// Serial, unless empty, is the tag of business numbers whose counter this is. With AllKeys, the jump
	// is what each of its keys skips, or each period that the store has forgotten.
	Serial  string
	AllKeys bool
	// Room, with AllKeys, is how many numbers a key or a period has in all, or 0 if that is not known.
	Room int64
	// Damage, unless nil, is why the counter cannot be read, and so is not moved. Tag has only its Name.
	Damage error
}

// spacesByTag has a store's code spaces by the names of their counters.
type spacesByTag map[string]*shortcode.Space

// readSpacesByTag leaves out a space whose definition is damaged, so that its counter moves as any other.
func readSpacesByTag(ctx context.Context, opened store) (spacesByTag, error) {
	usages, err := shortcode.ListSpaces(ctx, definitionsOnly{opened})
	if usages == nil { // otherwise the error is about such a definition
		return nil, err
	}
	spaces := spacesByTag{}
	for _, usage := range usages {
		spaces[shortcode.CounterPrefix+usage.Name] = &usage.Space
	}
	return spaces, nil
}

// definitionsOnly bounds each call, and reads no counter, since a damaged one would hide all spaces.
type definitionsOnly struct{ store }

func (d definitionsOnly) SpaceNames(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	return d.Base().(base.Lister).SpaceNames(ctx)
}

func (d definitionsOnly) SpaceDefinition(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	return d.store.SpaceDefinition(ctx, name)
}

func (definitionsOnly) UpdateTag(context.Context, string, func(segment.Tag) (int64, error)) error {
	return nil
}

// givesNoValues reports whether a counter only counts the writes to its book, so that its jump concerns nobody.
func givesNoValues(jump fence.Jump) bool { return register.IsRecordsTag(jump.Tag.Name) }

// readRooms returns [Jump.Room] by the name of each root. It leaves out tags that are retired or damaged.
func readRooms(ctx context.Context, opened store) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	items, err := numbering.Records(ctx, opened.Base(), numbering.DefinitionPrefix)
	rooms := map[string]int64{}
	for _, item := range items {
		if d, printer, err := numbering.DecodeDefinition(item); err == nil && !d.Retired {
			rooms[numbering.RootName(d.Name)] = printer.End() - d.Start
		}
	}
	return rooms, err
}

func (j *recoveryJob) describe(jump fence.Jump) Jump {
	described := Jump{Tag: jump.Tag, Missing: jump.Missing, To: jump.To, Space: j.spaces[jump.Tag.Name], Room: j.rooms[jump.Tag.Name], Damage: jump.Damage}
	if owner, isRoot, ok := numbering.OwnerOf(jump.Tag.Name); ok {
		described.Serial, described.AllKeys = owner, isRoot
	}
	return described
}

// gap says how far each counter moves. That of a code space stops at the space's end.
func (j *recoveryJob) gap(report fence.Report) fence.Gap {
	return func(tag segment.Tag, missing int64) int64 {
		fetch, room := int64(largestFetch), int64(math.MaxInt64)
		if space := j.spaces[tag.Name]; space != nil {
			if space.Kind == shortcode.KindEncoded {
				return 0 // its numbers are the caller's
			}
			end := min(space.Format.MaxNumber(), math.MaxInt64-1) + 1
			fetch, room = min(end/fetchesPerSpace, fetch), end-max(tag.Next, 0)
		}
		if _, isRoot, ok := numbering.OwnerOf(tag.Name); ok && isRoot && j.config.Gap != nil {
			return max(*j.config.Gap, missing) // see package numbering
		} else if j.config.Gap != nil {
			return min(*j.config.Gap, room)
		}
		held := int64(len(report.Unsigned)) * 2 * max(fetch, tag.Step)
		return min(min(fence.Margin(tag, missing), math.MaxInt64-held)+held, room)
	}
}
