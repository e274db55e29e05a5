package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
)

// ListTags prints the plain counters, and then the tags of business numbers.
func ListTags(ctx context.Context, stores *cluster.Stores, asJSON bool) error {
	tags, unread, err := ReadTags(ctx, stores.Catalog())
	if err != nil {
		return err
	}
	var serials []cluster.Serial
	var retired map[string]int64
	failure := Call(ctx, func(ctx context.Context) error {
		var serialsErr, retiredErr error
		serials, serialsErr = stores.Tags().Serials(ctx)
		retired, retiredErr = stores.Tags().Retired(ctx)
		return cmp.Or(serialsErr, retiredErr)
	})
	isSerial := map[string]bool{}
	for _, s := range serials {
		isSerial[s.Name] = true
	}
	for i := range tags {
		// One that is not at its end yet still serves: its retirement was cut short.
		if next, found := retired[tags[i].Name]; found && tags[i].Next == math.MaxInt64 {
			tags[i].Next, tags[i].Retired, tags[i].Problems = next, true, nil
		}
		if isSerial[tags[i].Name] {
			tags[i].Problems = append(tags[i].Problems, "a tag of business numbers has its name too, so Leaf and older nodes answer it with plain numbers that may repeat those; "+
				"send its callers only to nodes of this release")
		}
	}
	if unread > 0 {
		failure = fmt.Errorf("%d of %d tags cannot be read", unread, len(tags))
	}
	if len(tags) > 0 {
		err = report.Tags(tags, asJSON)
	}
	switch {
	case len(serials) > 0:
		if len(tags) > 0 && !asJSON {
			fmt.Println()
		}
		err = cmp.Or(err, report.Serials(serials, asJSON))
	case len(tags) == 0 && failure == nil:
		cli.Note("there are no tags; make one with firn tag create NAME")
	}
	return cmp.Or(err, failure)
}

// ReadTags returns the users' plain counters by name, each with its problems. It goes on past a tag that
// cannot be read, as long as the store answers.
func ReadTags(ctx context.Context, source segment.Source) (tags []report.Tag, unread int, err error) {
	names, err := tagNames(ctx, source)
	if err != nil {
		return nil, 0, err
	}
	found, err := findTags(ctx, source, names)
	if err != nil {
		return nil, 0, err
	}
	tags = make([]report.Tag, 0, len(names))
	for _, name := range names {
		stored, isValid := found[name]
		var failure error
		if !isValid { // only reading it alone says what is wrong
			bounded, cancel := context.WithTimeout(ctx, Timeout)
			stored, failure = segment.Read(bounded, source, name)
			cancel()
		}
		tag := report.Tag{Tag: stored, Unread: failure != nil}
		if tag.Name = name; tag.Unread {
			if _, err := findTags(ctx, source, []string{name}); err != nil {
				return nil, 0, err
			}
			unread++
		}
		tag.Problems = whyNotServed(tag.Tag, failure)
		if clash := dottedClash(name, names); clash != "" {
			tag.Problems = append(tag.Problems, clash)
		}
		tags = append(tags, tag)
	}
	return tags, unread, nil
}

// findTags returns those of the named tags that are valid, by name. The source is a cluster's Catalog.
func findTags(ctx context.Context, source segment.Source, names []string) (map[string]segment.Tag, error) {
	const namesPerCall, callsAtOnce = 1000, 4
	var adding sync.Mutex
	found := make(map[string]segment.Tag, len(names))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsAtOnce)
	for page := range slices.Chunk(names, namesPerCall) {
		calls.Go(func() error {
			return Call(ctx, func(ctx context.Context) error {
				tags, err := source.(segment.Finder).FindTags(ctx, page, false)
				adding.Lock()
				defer adding.Unlock()
				for _, tag := range tags {
					if tag.Validate() == nil {
						found[tag.Name] = tag
					}
				}
				return err
			})
		})
	}
	return found, calls.Wait()
}

// tagNames returns the names of the users' tags, sorted.
func tagNames(ctx context.Context, source segment.Source) (names []string, err error) {
	err = Call(ctx, func(ctx context.Context) (err error) {
		names, err = source.TagNames(ctx)
		return err
	})
	return slices.Sorted(slices.Values(slices.DeleteFunc(names, isSpaceTag))), err
}

// whyNotServed returns what keeps firn from serving a row that another program wrote, with a fix
// that repeats no value. The failure is that of reading the row.
func whyNotServed(tag segment.Tag, failure error) (problems []string) {
	const safeNumber = "with N above every value that is in use or that a running node holds"
	notServed := func(format string, args ...any) {
		problems = append(problems, "not served: "+fmt.Sprintf(format, args...))
	}
	switch invalid := tag.Validate(); {
	case segment.CheckName(tag.Name) != nil:
		notServed("%v; stop every Leaf node that serves it, run `firn tag create NEW_NAME --start N`, %s, and move its callers to that name",
			segment.CheckName(tag.Name), safeNumber)
	case failure != nil:
		notServed("it cannot be read: %v; mend it in the store, and never lower its number", failure)
	case tag.Next < 0 || tag.Step < 1:
		// With a negative step, each of Leaf's fetches has moved max_id down.
		if tag.Next < 0 || tag.Step < 0 {
			notServed("max_id %d may be below values that were issued; stop every Leaf node that serves it, and run `firn tag advance %s --to N`, %s",
				tag.Next, tag.Name, safeNumber)
		}
		if tag.Step < 1 {
			notServed("its step is %d; as the last change, set only the column step of its row in leaf_alloc, to 1000 for example", tag.Step)
		}
	case invalid != nil:
		notServed("it is stored with %v; mend that in the store, and never lower its number", invalid)
	case tag.Next > math.MaxInt64-tag.Delta:
		notServed("it has reached the greatest int64; lowering it could repeat values, so its callers need another key space")
	}
	return problems
}

// dottedClash warns of a name such as order.v2 if the sorted names include order, or returns "".
// Leaf's web framework takes the last dot of a path for the start of a file extension, and drops that.
func dottedClash(name string, names []string) string {
	stem := name[:max(strings.LastIndexByte(name, '.'), 0)]
	if _, exists := slices.BinarySearch(names, stem); !exists || stem == "" || segment.CheckName(name) != nil {
		return ""
	}
	return fmt.Sprintf("Leaf answers /api/segment/get/%[1]s from tag %[2]s and firn from tag %[1]s, so its callers could get repeated values; "+
		"those that Leaf has answered there must ask for %[2]s, and those that mean %[1]s for %[1]s/ with the slash", name, stem)
}

// WarnOfDottedClashes warns of each pair such as order and order.v2 that a new tag is part of.
func WarnOfDottedClashes(ctx context.Context, source segment.Source, created string) {
	names, err := tagNames(ctx, source)
	if err != nil {
		cli.Notef("warning: cannot compare the name with those of the other tags: %v", err)
	}
	for _, name := range names {
		clash := dottedClash(name, []string{created})
		if name == created {
			clash = dottedClash(name, names)
		}
		if clash != "" {
			cli.Note("warning: " + clash)
		}
	}
}
