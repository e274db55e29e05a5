package shortcode

import (
	"crypto/rand"
	"fmt"
	"math"
	"regexp"
)

// Alphabet is the 32 characters of a code. It leaves out l, o, 0 and 1, which are taken for each other.
const Alphabet = "abcdefghijkmnpqrstuvwxyz23456789"

// The lengths of a code, without prefix and check character. MaxLength holds any firn ID.
const (
	MinLength = 3
	MaxLength = 13
)

const bitsPerCharacter = 5

// Scheme is a way to shuffle numbers.
type Scheme string

const (
	// SchemeKeyed is a permutation under a secret key: codes say nothing of each other.
	SchemeKeyed Scheme = "keyed"
	// SchemeT3 is a published affine map of three characters. Two codes give away the rest.
	SchemeT3 Scheme = "t3"
)

// Key is the secret of a keyed Codec. It neither prints nor marshals its bytes.
type Key struct{ bytes *[keyBytes]byte }

const keyBytes = 16

// NewKey returns a random key.
func NewKey() Key {
	key := Key{new([keyBytes]byte)}
	_, _ = rand.Read(key.bytes[:]) // documented never to fail
	return key
}

// KeyOf returns the key with the given bytes, for programs that keep their own.
func KeyOf(bytes [16]byte) Key { return Key{&bytes} }

// Format keeps the key out of every verb of package fmt.
func (Key) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("(secret)")) }

// Format is all that decides which code a number has.
type Format struct {
	Scheme Scheme
	Length int
	// Check adds a character that catches any one wrong character and any swap of neighbours.
	Check bool
	// Prefix starts every code, so that the codes of a successor can be told apart.
	Prefix string
	Key    Key // for SchemeKeyed
	// CheckPrefix makes the check character cover the prefix too, so that a slip there is not another
	// space's code. The first release cannot serve such a space, nor one with _ in its prefix.
	CheckPrefix bool
}

var validPrefix = regexp.MustCompile(`^[a-z0-9_]{0,8}$`)

// Validate returns an error that wraps [ErrInvalid] and names the first field that is wrong.
func (f Format) Validate() error {
	switch {
	case f.Scheme != SchemeKeyed && f.Scheme != SchemeT3:
		return fmt.Errorf("%w scheme %.20q: want keyed or t3", ErrInvalid, f.Scheme)
	case f.Length < MinLength || f.Length > MaxLength:
		return fmt.Errorf("%w length %d: want %d to %d", ErrInvalid, f.Length, MinLength, MaxLength)
	case f.Scheme == SchemeT3 && f.Length != 3:
		return fmt.Errorf("%w length %d: scheme t3 has length 3", ErrInvalid, f.Length)
	case f.Scheme == SchemeKeyed && f.Key.bytes == nil:
		return fmt.Errorf("%w format: scheme keyed needs a key", ErrInvalid)
	case !validPrefix.MatchString(f.Prefix):
		return fmt.Errorf("%w prefix %.20q: want up to 8 lower-case letters, digits and _", ErrInvalid, f.Prefix)
	case f.CheckPrefix && !f.Check:
		return fmt.Errorf("%w format: only a check character can cover the prefix", ErrInvalid)
	}
	return nil
}

// MaxNumber returns the greatest number that has a code. The least is 0.
func (f Format) MaxNumber() int64 {
	return math.MaxInt64 >> max(63-f.Length*bitsPerCharacter, 0)
}

// Width returns the length of a whole code, with prefix and check character.
func (f Format) Width() int {
	if f.Check {
		return len(f.Prefix) + f.Length + 1
	}
	return len(f.Prefix) + f.Length
}
