package zkstore

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/remedy"
)

// authForm allows only ASCII, since a server decodes the password in its own locale's charset.
var authForm = regexp.MustCompile(`^[A-Za-z0-9_.@-]{1,128}:[ -~]{1,512}$`)

// access is who a store is to ZooKeeper, and what it has learnt of its rights.
type access struct {
	auth string // "user:password", or ""
	root string
	// public is the ACL of most new znodes, and private that of the code spaces and their parent.
	public, private []zk.ACL

	admitted atomic.Bool // the cluster's config has proved writable
	leasing  atomic.Bool // a worker record has been written, so a node may be serving
}

func newAccess(auth, root string) (*access, error) {
	if auth == "" {
		return &access{root: root, public: zk.WorldACL(zk.PermAll), private: zk.WorldACL(zk.PermAll)}, nil
	}
	if !authForm.MatchString(auth) {
		return nil, errors.New("bad ZooKeeper credentials: write user:password on one line, with up to 128 letters, digits and _.@- in the user, and 1 to 512 printable ASCII characters in the password")
	}
	user, password, _ := strings.Cut(auth, ":")
	// The "auth" scheme would also grant everything to the subject of a TLS client certificate.
	// Others never get the admin right, with which ZooKeeper shows them the password's hash.
	owner := zk.DigestACL(zk.PermAll, user, password)
	return &access{auth: auth, root: root, public: slices.Concat(owner, zk.WorldACL(zk.PermRead)), private: owner}, nil
}

// aclFor returns the ACL of a new znode.
func (a *access) aclFor(at string) []zk.ACL {
	if strings.HasPrefix(at+"/", a.root+"/codes/") {
		return a.private
	}
	return a.public
}

// explainDenial words a request that an ACL forbade. One record, tag or code space may be a stray
// and proves nothing; a denial anywhere else is the cluster's, and so a matter of the password.
func (a *access) explainDenial(verb, at string) error {
	parent := path.Dir(at)
	if verb != "create" && (parent == a.root+"/forever" || parent == a.root+"/tags" || parent == a.root+"/codes") {
		return fmt.Errorf("the znode's ACL forbids it: %w", zk.ErrNoAuth)
	}
	cause := "the cluster is protected and no ZooKeeper password was given"
	if a.auth != "" {
		// The user goes unnamed, in case the two halves were written the wrong way round.
		cause = "wrong ZooKeeper password or user for this cluster"
	}
	// An operator may be halfway through changing ACLs, and the leases in hand stay good meanwhile.
	if a.leasing.Load() {
		return remedy.Attach(fmt.Errorf("the ACLs have changed: %s", cause), remedy.GiveZooKeeperAuth)
	}
	return remedy.Attach(fmt.Errorf("%w: %s", coordinator.ErrIncompatible, cause), remedy.GiveZooKeeperAuth)
}

// admit checks the password, which ZooKeeper does not: it takes any, as another identity. Without
// this, a node with the wrong one could still create znodes under an open parent, such as Leaf's.
//
// The test is a write to the config, or failing that the root, at a version that it does not have.
// The leader looks at the ACL before the version, so the answer is current and nothing changes.
func (s *Store) admit(ctx context.Context, conn *session) error {
	if s.access.admitted.Load() {
		return nil
	}
	for _, at := range []string{s.config, s.root} {
		node, err := conn.get(ctx, at)
		if err == nil {
			unguarded := guardedSession{session: conn}
			_, err = unguarded.set(ctx, zk.SetDataRequest{Path: at, Data: node.data, Version: node.stat.Version + 1<<30})
		}
		if errors.Is(err, zk.ErrNoNode) {
			continue
		}
		// Until there is a config, a peer with another password may yet found the cluster.
		if err = ignore(err, zk.ErrBadVersion); err != nil || at != s.config {
			return err
		}
		exposed, err := s.exposed(ctx, conn)
		if err == nil && !s.access.admitted.Swap(true) && len(exposed) > 0 {
			s.connector.log.Warn().Strs("znodes", exposed).
				Msg("a ZooKeeper password is set, but these znodes and what lies under them are open to any client; protect them as docs/reference/stores.md shows")
		}
		return err
	}
	return nil
}

// blame replaces the denial of one znode with the cluster's own, if that is the cause.
func (s *Store) blame(ctx context.Context, conn *session, err error) error {
	if errors.Is(err, zk.ErrNoAuth) {
		if refusal := s.admit(ctx, conn); refusal != nil {
			return refusal
		}
	}
	return err
}

// exposed lists the config and the parents on which everyone has a right that firn would not have
// given. Parents matter most: the right to delete a znode is its parent's.
func (s *Store) exposed(ctx context.Context, conn *session) ([]string, error) {
	if s.access.auth == "" {
		return nil, nil
	}
	var exposed []string
	for _, at := range []string{s.root, s.config, s.forever, s.tagsPath(), s.spacesPath(), s.pinsPath(), s.statePath()} {
		acl, err := conn.acl(ctx, at)
		if err != nil {
			return nil, err
		}
		if everyonesRights(acl)&^everyonesRights(s.access.aclFor(at)) != 0 {
			exposed = append(exposed, at)
		}
	}
	return exposed, nil
}

func everyonesRights(acl []zk.ACL) (rights int32) {
	for _, entry := range acl {
		if entry.Scheme == "world" {
			rights |= entry.Perms
		}
	}
	return rights
}
