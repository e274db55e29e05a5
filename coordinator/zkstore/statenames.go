package zkstore

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// groupMark starts the name of a znode under which lie all keys with one prefix. It keeps the key
// "a" apart from the parent of "a/b".
const groupMark = "@"

func (s *Store) statePath() string { return s.root + "/state" }

// itemPath returns state/fence for the key "fence", and state/@lost/7%2Forders for "lost/7/orders".
func (s *Store) itemPath(key string) string {
	if group, rest, ok := strings.Cut(key, "/"); ok {
		return s.groupPath(group+"/") + "/" + escapeName(rest)
	}
	return s.statePath() + "/" + escapeName(key)
}

// groupPath returns the parent of the keys with a prefix, which ends in its only slash.
func (s *Store) groupPath(prefix string) string {
	return s.statePath() + "/" + groupMark + escapeName(strings.TrimSuffix(prefix, "/"))
}

// escapeName makes a znode's name of any printable text. It percent-encodes what ZooKeeper or
// zkCli would misread, and writes the empty text as a lone percent sign.
func escapeName(text string) string {
	if text == "" {
		return "%"
	}
	var name strings.Builder
	for i, c := range []byte(text) {
		if strings.IndexByte(`%/ "'`+groupMark, c) >= 0 || c == '.' && i == 0 {
			fmt.Fprintf(&name, "%%%02X", c)
		} else {
			name.WriteByte(c)
		}
	}
	return name.String()
}

// unescapeName undoes escapeName, and refuses a name that it cannot have made.
func unescapeName(name string) (text string, ok bool) {
	if name == "%" {
		return "", true
	}
	text, err := url.PathUnescape(name)
	return text, err == nil && escapeName(text) == name && base.CheckKeys(text) == nil
}
