package zkstore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/pkg/segment"
)

// tagsPerCreate keeps a transaction far below the 1 MB that a server accepts.
const tagsPerCreate = 100

type createCall struct {
	tag segment.Tag
	err error // the result
}

// CreateTag implements [segment.Source]. Calls that arrive together share a transaction. A tag that
// would make the names too many to list is refused with an error that wraps [segment.ErrInvalid].
func (s *Store) CreateTag(ctx context.Context, tag segment.Tag) error {
	if err := tag.Validate(); err != nil {
		return err
	}
	call, err := s.creates.Do(ctx, createCall{tag: tag})
	return cmp.Or(err, call.err)
}

// createAll also raises the version of the tags' parent, which keeps a name in another case from
// slipping in between the look and the write.
func (s *Store) createAll(ctx context.Context, calls []*createCall, _ bool) error {
	return s.contend(ctx, func(conn *guardedSession) error {
		if err := s.admit(ctx, conn.session); err != nil {
			return err
		}
		if err := conn.ensure(ctx, s.tagsPath()); err != nil {
			return err
		}
		parent, err := conn.get(ctx, s.tagsPath())
		if err != nil {
			return err
		}
		index, err := s.indexTags(ctx, conn.session, parent.stat)
		if err != nil {
			return err
		}

		var names []string
		ops := []any{&zk.SetDataRequest{Path: s.tagsPath(), Data: parent.data, Version: parent.stat.Version}}
		for _, c := range calls {
			name, at := c.tag.Name, s.tagPath(c.tag.Name)
			switch {
			case len(index.inAnyCase(name)) > 0 || slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) }):
				c.err = segment.ErrTagExists
			case listBytes(names...)+listBytes(name) > index.roomBytes():
				c.err = errTooManyTags
			default:
				c.err, names = nil, append(names, name)
				ops = append(ops, &zk.CreateRequest{Path: at, Data: encodeTag(c.tag), Acl: s.access.aclFor(at)})
			}
		}
		if len(names) == 0 {
			return conn.confirmGuard(ctx)
		}
		if _, err = conn.multi(ctx, "create", s.tagPath(names[0]), ops...); err == nil {
			index.add(names)
		}
		return err
	})
}
