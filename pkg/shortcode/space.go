package shortcode

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/firn-id/firn/pkg/segment"
)

// Kind says where a space's numbers come from.
type Kind string

// The kinds of space.
const (
	KindIssued  Kind = "issued"  // from its own counter
	KindEncoded Kind = "encoded" // from the caller
	KindStored  Kind = "stored"  // from its own counter, and each code has a value
)

const (
	// CounterPrefix starts the name of each space's tag. Such tags are not for serving as counters.
	CounterPrefix = "firn.code."
	// CrowdedShare is the usage from which a space should get a successor.
	CrowdedShare = 0.7

	// newestFormat has _ in prefixes, and checks that cover them. Any other space keeps format 1.
	newestFormat = 2
	firstStep    = 16
)

// Catalog stores spaces beside their counters. Its methods are safe for concurrent use and return
// when their context ends. A definition holds a secret, and appears in no error or log.
type Catalog interface {
	segment.Source
	// CreateSpace stores a definition for good, or returns ErrSpaceExists.
	CreateSpace(ctx context.Context, name string, definition []byte) error
	// SpaceDefinition returns what any earlier CreateSpace stored, or ErrUnknownSpace.
	SpaceDefinition(ctx context.Context, name string) ([]byte, error)
}

// Space is a family of codes. Nothing in it changes once it is created.
type Space struct {
	Name   string
	Kind   Kind
	Format Format
	// Cooldown is how long a stored code rests, after it expired or was revoked, before it may be reused.
	Cooldown time.Duration
}

var validName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,63}$`)

// CheckName returns an error that wraps [ErrInvalid] unless a space may have the name.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%w space name %.40q: want 1 to 64 of a to z, 0 to 9, _ and -, not starting with -", ErrInvalid, name)
	}
	return nil
}

// Validate returns an error that wraps [ErrInvalid] and names the first field that is wrong.
func (s Space) Validate() error {
	switch {
	case s.Kind != KindIssued && s.Kind != KindEncoded && s.Kind != KindStored:
		return fmt.Errorf("%w kind %.20q: want issued, encoded or stored", ErrInvalid, s.Kind)
	case s.Cooldown < 0 || s.Cooldown > MaxTTL:
		return fmt.Errorf("%w cool-down %s: want from 0 to 100 years", ErrInvalid, s.Cooldown)
	}
	if err := CheckName(s.Name); err != nil {
		return err
	}
	return s.Format.Validate()
}

// end is the first number that the space's counter never gives.
func (s Space) end() int64 { return min(s.Format.MaxNumber(), math.MaxInt64-1) + 1 }

// definition is a Space as it is stored.
type definition struct {
	Format      int    `json:"format"`
	Kind        Kind   `json:"kind"`
	Scheme      Scheme `json:"scheme"`
	Alphabet    string `json:"alphabet"`
	Length      int    `json:"length"`
	Check       bool   `json:"check"`
	Prefix      string `json:"prefix"`
	CooldownMs  int64  `json:"cooldownMs"`
	Key         string `json:"key"`
	CheckPrefix bool   `json:"checkPrefix,omitempty"`
}

// storedAs returns the oldest format of a definition that can hold it.
func (f Format) storedAs() int {
	if f.CheckPrefix || strings.Contains(f.Prefix, "_") {
		return newestFormat
	}
	return 1
}

func (s Space) encode() []byte {
	f := s.Format
	d := definition{f.storedAs(), s.Kind, f.Scheme, Alphabet, f.Length, f.Check, f.Prefix, s.Cooldown.Milliseconds(), "", f.CheckPrefix}
	if f.Key.bytes != nil {
		d.Key = hex.EncodeToString(f.Key.bytes[:])
	}
	data, _ := json.Marshal(d) // strings and numbers cannot fail
	return data
}

// parseSpace quotes nothing of the data, which holds the key.
func parseSpace(name string, data []byte) (Space, error) {
	var d definition
	err := json.Unmarshal(data, &d)
	if d.Format > newestFormat {
		return Space{}, fmt.Errorf("code space %s has format %d and this firn knows %d; upgrade firn", name, d.Format, newestFormat)
	}
	s := Space{name, d.Kind, Format{d.Scheme, d.Length, d.Check, d.Prefix, Key{}, d.CheckPrefix}, time.Duration(d.CooldownMs) * time.Millisecond}
	if key, err := hex.DecodeString(d.Key); err == nil && len(key) == keyBytes {
		s.Format.Key = KeyOf([keyBytes]byte(key))
	}
	if err != nil || d.Format != s.Format.storedAs() || d.Alphabet != Alphabet || s.Validate() != nil {
		return Space{}, fmt.Errorf("the stored definition of code space %s is damaged; restore it from a backup", name)
	}
	return s, nil
}

// CreateSpace stores a new space and its counter, or returns [ErrSpaceExists].
func CreateSpace(ctx context.Context, catalog Catalog, space Space) error {
	if err := space.Validate(); err != nil {
		return err
	}
	// A space whose counter was deleted must not get a new one, which would repeat its codes.
	if _, err := catalog.SpaceDefinition(ctx, space.Name); err == nil {
		return fmt.Errorf("%w: %s", ErrSpaceExists, space.Name)
	} else if !errors.Is(err, ErrUnknownSpace) {
		return err
	}
	// The counter comes first, so that a creation that is cut short can simply be repeated.
	err := catalog.CreateTag(ctx, segment.Tag{Name: CounterPrefix + space.Name, Step: firstStep, Delta: 1})
	if err != nil && !errors.Is(err, segment.ErrTagExists) {
		return err
	}
	return catalog.CreateSpace(ctx, space.Name, space.encode())
}

// Usage is how much of a space is used. Its Space has no key.
type Usage struct {
	Space
	// Reserved counts the numbers that were issued, skipped or are held by a node. It stays 0 in an encoded space.
	Reserved int64
}

// Share returns the part of the space that is reserved, from 0 to 1.
func (u Usage) Share() float64 { return min(float64(u.Reserved)/float64(u.end()), 1) }

// ListSpaces returns the usage of every space, in order of name. A definition that it cannot read
// gives an error beside the other spaces, and any other failure an error alone.
func ListSpaces(ctx context.Context, catalog Catalog) ([]Usage, error) {
	names, err := spaceNames(ctx, catalog)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	usages, unreadable := []Usage{}, error(nil)
	for _, name := range names {
		if CheckName(name) != nil {
			continue
		}
		data, err := catalog.SpaceDefinition(ctx, name)
		if errors.Is(err, ErrUnknownSpace) {
			continue
		} else if err != nil {
			return nil, err
		}
		space, err := parseSpace(name, data)
		if err != nil {
			unreadable = errors.Join(unreadable, err)
			continue
		}
		tag, err := segment.Read(ctx, catalog, CounterPrefix+name)
		if errors.Is(err, segment.ErrUnknownTag) {
			continue // a space is served only once it has its counter
		} else if err != nil {
			return nil, err
		}
		space.Format.Key = Key{}
		// A recovery may have moved the counter of any space, also past its end.
		usage := Usage{space, min(tag.Next, space.end())}
		if space.Kind == KindEncoded {
			usage.Reserved = 0
		}
		usages = append(usages, usage)
	}
	return usages, unreadable
}

// spaceLister is a Catalog that can name its spaces without listing every tag, as a cluster's can.
type spaceLister interface {
	SpaceNames(ctx context.Context) ([]string, error)
}

func spaceNames(ctx context.Context, catalog Catalog) (names []string, _ error) {
	if lister, ok := catalog.(spaceLister); ok {
		return lister.SpaceNames(ctx)
	}
	tags, err := catalog.TagNames(ctx)
	for _, tag := range tags {
		if name, isSpace := strings.CutPrefix(tag, CounterPrefix); isSpace {
			names = append(names, name)
		}
	}
	return names, err
}

func loadSpace(ctx context.Context, catalog Catalog, name string) (Space, error) {
	data, err := catalog.SpaceDefinition(ctx, name)
	if err != nil {
		return Space{}, err
	}
	return parseSpace(name, data)
}
