package zkstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/group"
)

// maxRecordBytes is far above any real record, and bounds what a List keeps of foreign znodes.
const maxRecordBytes = 16 << 10

var errOversized = fmt.Errorf("a worker record may have at most %d bytes", maxRecordBytes)

// Store is a [coordinator.Store] and a segment.Source on ZooKeeper.
type Store struct {
	connector             *connector
	access                *access
	root, config, forever string // paths, with the chroot
	listing               atomic.Pointer[listing]
	tagIndex              atomic.Pointer[tagIndex]
	creates               *group.Queue[createCall]
}

var _ coordinator.Store = (*Store)(nil)

// Open checks the configuration. It does not wait for a server: the store connects on first use,
// and again on the first use after a connection has ended.
func Open(config Config) (*Store, error) {
	servers, root, err := config.parse()
	if err != nil {
		return nil, err
	}
	access, err := newAccess(config.Auth, root)
	if err != nil {
		return nil, err
	}
	s := &Store{
		connector: newConnector(servers, access, config), access: access,
		root: root, config: root + "/config", forever: root + "/forever",
	}
	s.creates = &group.Queue[createCall]{Trip: s.createAll, Lanes: 1, MaxCalls: tagsPerCreate}
	return s, nil
}

// Close ends the connection and the calls in progress. It returns promptly whatever the server does.
func (s *Store) Close() error {
	s.connector.close()
	return nil
}

// Address implements [coordinator.Store].
func (s *Store) Address() string {
	return "zk://" + strings.Join(s.connector.servers, ",") + s.root
}

// Now implements [coordinator.Store] by rewriting the root with the data that it has.
func (s *Store) Now(ctx context.Context) (int64, error) {
	conn, err := s.writer(ctx)
	if err != nil {
		return 0, err
	}
	root, err := conn.get(ctx, s.root)
	if errors.Is(err, zk.ErrNoNode) {
		if err = conn.ensure(ctx, s.root); err == nil {
			root, err = conn.get(ctx, s.root)
		}
	}
	if err != nil {
		return 0, err
	}
	nowMs, err := conn.set(ctx, zk.SetDataRequest{Path: s.root, Data: root.data, Version: root.stat.Version})
	if errors.Is(err, zk.ErrBadVersion) {
		// A peer wrote during this call, so its time is as good, and a refused write passes
		// through the quorum like any other. Retrying would starve some of a crowd that starts at once.
		root, err = conn.get(ctx, s.root)
		return root.stat.Mtime, err
	}
	return nowMs, err
}

// Init implements [coordinator.Store].
func (s *Store) Init(ctx context.Context, identity func(parent int64) []byte) error {
	conn, err := s.writer(ctx)
	if err != nil {
		return err
	}
	before, err := conn.stat(ctx, s.forever)
	if err != nil {
		return err
	}
	if err := conn.ensure(ctx, s.forever); err != nil {
		return err
	}
	parent, err := s.existingParent(ctx, conn.session)
	if err != nil {
		return err
	}
	if data := identity(parent.Czxid); data != nil {
		_, err = conn.create(ctx, s.config, data, zk.FlagPersistent)
	}
	if before.Czxid == 0 {
		err = base.AfterWrite(err)
	}
	return ignore(err, zk.ErrNodeExists)
}

// Create implements [coordinator.Store].
func (s *Store) Create(ctx context.Context, label string, data []byte, limit int64) (_ coordinator.Entry, err error) {
	if len(data) > maxRecordBytes {
		return coordinator.Entry{}, errOversized
	}
	conn, err := s.writer(ctx)
	if err != nil {
		return coordinator.Entry{}, err
	}
	usedANumber := false
	defer func() {
		if usedANumber {
			err = base.AfterWrite(err)
		}
	}()
	// Each round uses up a number or tries a longer name than one that exists, so limit bounds them.
	for prefix := namePrefix(label); ; {
		parent, err := s.existingParent(ctx, conn.session)
		if err != nil {
			return coordinator.Entry{}, err
		}
		if nextWorker(parent) >= limit {
			return coordinator.Entry{}, cmp.Or(conn.confirmGuard(ctx), coordinator.ErrPoolFull)
		}
		name, err := conn.create(ctx, s.recordPath(prefix), data, zk.FlagSequence)
		if errors.Is(err, zk.ErrNodeExists) {
			prefix = "_" + prefix
			continue
		}
		if err != nil {
			return coordinator.Entry{}, err
		}
		usedANumber = true
		// Znodes that were copied in or made by hand can carry numbers ahead of the sequence.
		siblings, err := conn.children(ctx, s.forever)
		if err != nil {
			return coordinator.Entry{}, err
		}
		if worker, ok := workerOf(name); ok && worker < limit && countByWorker(siblings)[worker] == 1 {
			return coordinator.Entry{Key: name, Worker: worker, Data: data}, nil
		}
		if err := conn.deleteUnwritten(ctx, s.recordPath(name)); err != nil {
			return coordinator.Entry{}, err
		}
	}
}

// Swap implements [coordinator.Store] with one multi-operation.
func (s *Store) Swap(ctx context.Context, entries []coordinator.Entry) (int64, error) {
	if len(entries) == 0 {
		return s.Now(ctx)
	}
	writes := make([]zk.SetDataRequest, len(entries))
	for i, entry := range entries {
		if len(entry.Data) > maxRecordBytes {
			return 0, errOversized
		}
		// ZooKeeper takes version -1 to match any, and has only 32 bits for it.
		if _, ok := workerOf(entry.Key); !ok || entry.Version < 0 || entry.Version > math.MaxInt32 {
			return 0, coordinator.ErrConflict
		}
		writes[i] = zk.SetDataRequest{Path: s.recordPath(entry.Key), Data: entry.Data, Version: int32(entry.Version)}
	}
	conn, err := s.connector.session(ctx)
	if err == nil {
		err = s.admit(ctx, conn)
	}
	if err != nil {
		return 0, err
	}
	guarded, err := s.guarded(ctx, conn)
	if err != nil {
		return 0, err
	}
	nowMs, err := guarded.set(ctx, writes...)
	if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNoNode) {
		return 0, coordinator.ErrConflict
	}
	if err == nil {
		s.access.leasing.Store(true)
	}
	return nowMs, err
}

// caughtUp returns a session whose server has caught up with the leader. A password, if there is
// one, has been checked; a reader needs none.
func (s *Store) caughtUp(ctx context.Context) (*session, error) {
	conn, err := s.connector.session(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.sync(ctx, s.root); err != nil || s.access.auth == "" {
		return conn, err
	}
	return conn, s.admit(ctx, conn)
}

// current is caughtUp for a read that no conditional write will vouch for. It costs as much as a write.
func (s *Store) current(ctx context.Context) (*session, error) {
	conn, err := s.caughtUp(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.barrier(ctx)
}

// writer is caughtUp for a call that writes, which a protected cluster refuses without a password.
// It checks the context's guard.
func (s *Store) writer(ctx context.Context) (*guardedSession, error) {
	conn, err := s.caughtUp(ctx)
	if err == nil && s.access.auth == "" {
		err = s.admit(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	return s.guarded(ctx, conn)
}

func (s *Store) existingParent(ctx context.Context, conn *session) (zk.Stat, error) {
	parent, err := conn.stat(ctx, s.forever)
	if err == nil && parent.Czxid == 0 {
		err = fmt.Errorf("ZooKeeper at %s has no %s", conn.server, s.forever)
	}
	return parent, err
}

func (s *Store) recordPath(key string) string { return s.forever + "/" + key }
