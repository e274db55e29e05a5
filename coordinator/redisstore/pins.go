package redisstore

import (
	"context"
	"fmt"
	"regexp"
)

const pinsHash = "firn:pins"

var pinKey = regexp.MustCompile(`^[a-z0-9-]+$`)

var pinScript = newScript(pinsHash, `
if ARGV[2] ~= '' and not get(ARGV[1]) then set(ARGV[1], ARGV[2]) end
return {get(ARGV[1]) or ''}`)

// Pin stores value under key unless the key has one, and returns what it has now. An empty value
// only reads, giving "" if there is none.
func (s *Store) Pin(ctx context.Context, key, value string) (string, error) {
	if !pinKey.MatchString(key) {
		return "", fmt.Errorf("bad pin key %.40q: want a-z, 0-9 and -", key)
	}
	run := s.write
	if value == "" {
		run = s.run
	}
	reply, err := run(ctx, pinScript, key, value)
	if err != nil {
		return "", err
	}
	return reply[0], nil
}
