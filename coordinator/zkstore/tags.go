package zkstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	tagFormat = 1
	// anyVersion matches every version. It is also one that a znode reaches, after 2^32 writes.
	anyVersion = -1

	maxRaces = 200
	// maxRacePause stays near the length of one write. A pause that kept growing would leave the
	// tag to whoever won last, since a winner never pauses.
	maxRacePause = 4 * time.Millisecond
)

var _ segment.Source = (*Store)(nil)

// storedTag is the data of a tag's znode.
type storedTag struct {
	Format    int   `json:"format"`
	Next      int64 `json:"next"`
	Step      int64 `json:"step"`
	Delta     int64 `json:"delta"`
	Remainder int64 `json:"remainder"`
	Strict    bool  `json:"strict"`
}

func encodeTag(tag segment.Tag) []byte {
	data, _ := json.Marshal(storedTag{tagFormat, tag.Next, tag.Step, tag.Delta, tag.Remainder, tag.Strict}) // numbers cannot fail
	return data
}

func (s *Store) decodeTag(name string, data []byte) (segment.Tag, error) {
	stored := storedTag{Next: -1} // a missing field must not restart the counter
	err := json.Unmarshal(data, &stored)
	tag := segment.Tag{Name: name, Next: stored.Next, Step: stored.Step, Delta: stored.Delta, Remainder: stored.Remainder, Strict: stored.Strict}
	if err != nil || stored.Format != tagFormat || tag.Validate() != nil {
		return segment.Tag{}, unreadable(s.tagPath(name), data, tagFormat)
	}
	return tag, nil
}

func unreadable(at string, data []byte, format int) error {
	return fmt.Errorf("%w: znode %s holds %.120q, which is not valid in format %d; upgrade firn or mend the znode",
		coordinator.ErrIncompatible, at, data, format)
}

// TagNames implements [segment.Source]. It leaves out znodes whose names no tag can have.
func (s *Store) TagNames(ctx context.Context) ([]string, error) {
	conn, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	names, err := conn.children(ctx, s.tagsPath())
	return slices.DeleteFunc(names, func(name string) bool { return segment.CheckName(name) != nil }), err
}

// UpdateTag implements [segment.Source].
func (s *Store) UpdateTag(ctx context.Context, name string, update func(segment.Tag) (int64, error)) error {
	return s.editTag(ctx, name, func(tag segment.Tag) (_ segment.Tag, err error) {
		tag.Next, err = update(tag)
		return tag, err
	})
}

func (b baseStore) SetStep(ctx context.Context, name string, step int64) error {
	return b.store.editTag(ctx, name, func(tag segment.Tag) (segment.Tag, error) {
		tag.Step = step
		return tag, nil
	})
}

func (s *Store) editTag(ctx context.Context, name string, edit func(segment.Tag) (segment.Tag, error)) error {
	if segment.CheckName(name) != nil {
		return segment.ErrUnknownTag
	}
	confirmed := false
	// An answer that no write vouches for stands only if it is the same after a barrier.
	confirm := func(conn *guardedSession, answer error) error {
		if confirmed {
			return answer
		}
		confirmed = true
		return cmp.Or(conn.barrier(ctx), zk.ErrBadVersion)
	}
	return s.contend(ctx, func(conn *guardedSession) error {
		// The parent comes first, so that its version vouches for the znode read after it.
		parent, err := conn.get(ctx, s.tagsPath())
		var node znode
		if err == nil {
			node, err = conn.get(ctx, s.tagPath(name))
		}
		if errors.Is(err, zk.ErrNoNode) {
			return confirm(conn, segment.ErrUnknownTag)
		} else if err != nil {
			return err
		}
		tag, err := s.decodeTag(name, node.data)
		if err != nil {
			return err
		}
		edited, err := edit(tag)
		if err != nil || edited == tag {
			return confirm(conn, err)
		}
		return s.writeTag(ctx, conn, edited, parent, node.stat)
	})
}

// writeTag writes a tag unless it has changed since it was read. A znode's version starts again
// when it is recreated, so the parent's version is checked too: CreateTag raises it. A znode that
// was recreated by hand can only be noticed afterwards, and then the write grants nothing.
func (s *Store) writeTag(ctx context.Context, conn *guardedSession, tag segment.Tag, parent znode, read zk.Stat) error {
	at := s.tagPath(tag.Name)
	write := &zk.SetDataRequest{Path: at, Data: encodeTag(tag), Version: read.Version}
	ops := []any{write, &zk.CheckVersionRequest{Path: s.tagsPath(), Version: parent.stat.Version}}
	if read.Version == anyVersion {
		// The tag's own version would let every racer through, so they race for the parent's.
		ops[1] = &zk.SetDataRequest{Path: s.tagsPath(), Data: parent.data, Version: parent.stat.Version}
	}
	written, err := conn.multi(ctx, "set", at, ops...)
	if err == nil && written.Czxid != read.Czxid {
		return remedy.Attach(fmt.Errorf("znode %s was deleted and made anew during a write, which replaced it with the old tag at %d; check it, and advance the tag",
			at, tag.Next), remedy.AdvanceTag, tag.Name)
	}
	return err
}

// contend repeats a read and a conditional write for as long as ZooKeeper refuses the write, which
// proves that it did not land. It never repeats one whose outcome is unknown. Each try checks
// the context's guard first.
func (s *Store) contend(ctx context.Context, try func(*guardedSession) error) error {
	for range maxRaces {
		conn, err := s.caughtUp(ctx)
		if err != nil {
			return err
		}
		guarded, err := s.guarded(ctx, conn)
		if err != nil {
			return err
		}
		err = try(guarded)
		if !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrNodeExists) {
			return s.blame(ctx, conn, err)
		}
		select {
		case <-time.After(rand.N(maxRacePause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return fmt.Errorf("lost %d races in a row for a znode under %s: too many nodes write it at once", maxRaces, s.tagsPath())
}

func (s *Store) tagsPath() string           { return s.root + "/tags" }
func (s *Store) tagPath(name string) string { return s.tagsPath() + "/" + name }
