package zkstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/pkg/segment"
)

const (
	// maxTagListBytes keeps the list of all tags, which ZooKeeper sends only whole, below maxReplyBytes.
	maxTagListBytes = 16_000_000
	// bytesPerName is what the list takes for a name, beside the name itself.
	bytesPerName = 4
)

var errTooManyTags = fmt.Errorf("%w number of tags: ZooKeeper can list no more than %d MB of names, counting %d bytes more for each; keep the counters in a database",
	segment.ErrInvalid, maxTagListBytes/1_000_000, bytesPerName)

// CheckRoomForTags returns an error unless a store can hold tags of all these names.
func (baseStore) CheckRoomForTags(names []string) error {
	if listBytes(names...) > maxTagListBytes {
		return errTooManyTags
	}
	return nil
}

func listBytes(names ...string) (total int) {
	for _, name := range names {
		total += bytesPerName + len(name)
	}
	return total
}

// tagIndex has the tags' names by their lower case, which ZooKeeper cannot look up. It serves until
// another process adds or removes a tag, which the Stat of their parent shows.
type tagIndex struct {
	conn        *session
	parentCzxid int64

	mu      sync.Mutex
	changes int32 // the parent's Cversion, which counts the children that came and went
	names   map[string][]string
	bytes   int
}

// indexTags returns an index that is at least as new as the parent's Stat.
func (s *Store) indexTags(ctx context.Context, conn *session, parent zk.Stat) (*tagIndex, error) {
	if kept := s.tagIndex.Load(); kept != nil && kept.matches(conn, parent) {
		return kept, nil
	}
	names, err := conn.children(ctx, s.tagsPath())
	if err != nil {
		return nil, err
	}
	index := &tagIndex{conn: conn, parentCzxid: parent.Czxid, names: make(map[string][]string, len(names))}
	index.add(names)
	index.changes = parent.Cversion
	s.tagIndex.Store(index)
	return index, nil
}

func (x *tagIndex) matches(conn *session, parent zk.Stat) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.conn == conn && x.parentCzxid == parent.Czxid && x.changes == parent.Cversion
}

// add takes the names of znodes that were created since the index was made.
func (x *tagIndex) add(names []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, name := range names {
		lower := strings.ToLower(name)
		x.names[lower] = append(x.names[lower], name)
	}
	x.changes += int32(len(names))
	x.bytes += listBytes(names...)
}

func (x *tagIndex) inAnyCase(names ...string) (found []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, name := range names {
		found = append(found, x.names[strings.ToLower(name)]...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (x *tagIndex) roomBytes() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return maxTagListBytes - x.bytes
}
