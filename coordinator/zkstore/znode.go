package zkstore

import (
	"bytes"
	"context"
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// znode is what a read returns. Writes below copy their data, since an abandoned request may read
// it after the caller has moved on.
type znode struct {
	data []byte // never nil for a znode that exists
	stat zk.Stat
}

func (s *session) sync(ctx context.Context, at string) error {
	_, err := request(ctx, s, "sync", at, func() (string, error) { return s.conn.Sync(at) })
	return err
}

// barrier returns once the session's server has applied every write acknowledged before the call.
// A sync falls short of that on the leader, which answers it at once although a follower may have
// applied a write, and acknowledged it, first. A check is ordered as a write is, even if it is refused.
func (s *session) barrier(ctx context.Context) error {
	_, err := request(ctx, s, "check", "/", func() ([]zk.MultiResponse, error) {
		return s.conn.Multi(&zk.CheckVersionRequest{Path: "/", Version: anyVersion})
	})
	return ignore(err, zk.ErrNoAuth)
}

func (s *session) get(ctx context.Context, at string) (znode, error) {
	return request(ctx, s, "get", at, func() (znode, error) {
		data, stat, err := s.conn.Get(at)
		if err != nil {
			return znode{}, err
		}
		if data == nil {
			data = []byte{}
		}
		return znode{data, *stat}, nil
	})
}

// stat returns the zero Stat for a znode that does not exist.
func (s *session) stat(ctx context.Context, at string) (zk.Stat, error) {
	return request(ctx, s, "stat", at, func() (zk.Stat, error) {
		exists, stat, err := s.conn.Exists(at)
		if err != nil || !exists {
			return zk.Stat{}, err
		}
		return *stat, nil
	})
}

// children returns none for a znode that does not exist.
func (s *session) children(ctx context.Context, at string) ([]string, error) {
	return request(ctx, s, "list", at, func() ([]string, error) {
		names, _, err := s.conn.Children(at)
		return names, ignore(err, zk.ErrNoNode)
	})
}

// acl returns none for a znode that does not exist, or whose ACL this session may not see.
func (s *session) acl(ctx context.Context, at string) ([]zk.ACL, error) {
	return request(ctx, s, "get the ACL of", at, func() ([]zk.ACL, error) {
		acl, _, err := s.conn.GetACL(at)
		return acl, ignore(ignore(err, zk.ErrNoNode), zk.ErrNoAuth)
	})
}

// create returns the name of the new znode.
func (s *session) create(ctx context.Context, at string, data []byte, flags int32) (string, error) {
	data = bytes.Clone(data)
	return request(ctx, s, "create", at, func() (string, error) {
		created, err := s.conn.Create(at, data, flags, s.access.aclFor(at))
		return path.Base(created), err
	})
}

// ensure creates an empty znode, and those above it, unless it exists. It looks first, as a create
// needs rights on the parent even when the child is there.
func (s *session) ensure(ctx context.Context, at string) error {
	if at == "/" {
		return nil
	}
	if stat, err := s.stat(ctx, at); err != nil || stat.Czxid != 0 {
		return err
	}
	if err := s.ensure(ctx, path.Dir(at)); err != nil {
		return err
	}
	_, err := s.create(ctx, at, []byte{}, zk.FlagPersistent)
	return ignore(err, zk.ErrNodeExists)
}

// deleteUnwritten deletes a znode, provided that nobody has written to it since its creation.
func (s *session) deleteUnwritten(ctx context.Context, at string) error {
	_, err := request(ctx, s, "delete", at, func() (struct{}, error) { return struct{}{}, s.conn.Delete(at, 0) })
	return err
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
