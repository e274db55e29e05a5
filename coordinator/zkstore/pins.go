package zkstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-zookeeper/zk"
)

const pinFormat = 1

var pinKey = regexp.MustCompile(`^[a-z0-9-]+$`)

// storedPin is the data of a pin's znode.
type storedPin struct {
	Format int    `json:"format"`
	Value  string `json:"value"`
}

// Pin stores value under key unless the key has one, and returns what it has now. An empty value
// only reads, giving "" if there is none.
func (s *Store) Pin(ctx context.Context, key, value string) (string, error) {
	if !pinKey.MatchString(key) {
		return "", fmt.Errorf("bad pin key %.40q: want a-z, 0-9 and -", key)
	}
	conn, err := s.current(ctx)
	if err != nil {
		return "", err
	}
	var guarded *guardedSession
	if value != "" {
		if guarded, err = s.guarded(ctx, conn); err != nil {
			return "", err
		}
	}
	at := s.pinsPath() + "/" + key
	node, err := conn.get(ctx, at)
	if errors.Is(err, zk.ErrNoNode) {
		if value == "" {
			return "", nil
		}
		node, err = s.createPin(ctx, guarded, at, value)
	}
	if err != nil {
		return "", err
	}
	return decodePin(at, node.data)
}

func decodePin(at string, data []byte) (string, error) {
	var pin storedPin
	if json.Unmarshal(data, &pin) != nil || pin.Format != pinFormat || pin.Value == "" {
		return "", unreadable(at, data, pinFormat)
	}
	return pin.Value, nil
}

// createPin returns the znode of whoever won the race to create it.
func (s *Store) createPin(ctx context.Context, conn *guardedSession, at, value string) (znode, error) {
	if err := s.admit(ctx, conn.session); err != nil {
		return znode{}, err
	}
	if err := conn.ensure(ctx, s.pinsPath()); err != nil {
		return znode{}, err
	}
	data, _ := json.Marshal(storedPin{pinFormat, value}) // strings and numbers cannot fail
	if _, err := conn.create(ctx, at, data, zk.FlagPersistent); ignore(err, zk.ErrNodeExists) != nil {
		return znode{}, err
	}
	return conn.get(ctx, at)
}

func (s *Store) pinsPath() string { return s.root + "/pins" }
