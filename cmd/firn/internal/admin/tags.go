package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func isSpaceTag(name string) bool { return strings.HasPrefix(name, shortcode.CounterPrefix) }

// CheckNewTag validates a tag, and refuses the code spaces' prefix in any case: tags may not differ
// only in case, so FIRN.CODE.x would block the space x.
func CheckNewTag(tag segment.Tag) error {
	if isSpaceTag(strings.ToLower(tag.Name)) {
		return fmt.Errorf("%w tag name %.40q: names that start with %s are kept for code spaces", segment.ErrInvalid, tag.Name, shortcode.CounterPrefix)
	}
	return tag.Validate()
}

// ReadTags returns the users' tags by name. It goes on past a tag that cannot be read, as long as the store answers.
func ReadTags(ctx context.Context, source segment.Source) (tags []segment.Tag, unread int, err error) {
	var names []string
	list := func(ctx context.Context) (err error) {
		names, err = source.TagNames(ctx)
		return err
	}
	if err := Call(ctx, list); err != nil {
		return nil, 0, err
	}
	for _, name := range slices.Sorted(slices.Values(slices.DeleteFunc(names, isSpaceTag))) {
		var tag segment.Tag
		failure := Call(ctx, func(ctx context.Context) (err error) {
			tag, err = segment.Read(ctx, source, name)
			return err
		})
		if failure == nil {
			tags = append(tags, tag)
			continue
		}
		if err := Call(ctx, list); err != nil {
			return nil, 0, err
		}
		unread++
		cli.Notef("tag %q: %v", name, failure)
	}
	return tags, unread, nil
}
