package shortcode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
)

const (
	storeTimeout = 2 * time.Second
	// reservedShare bounds a fetch to a part of the space, since a node that stops strands up to two.
	reservedShare = 512
)

// Config sets up a Service. Its zero value is valid.
type Config struct {
	// Vault keeps stored codes. Without one, their use is an error that wraps errors.ErrUnsupported.
	Vault Vault
	// Register keeps redemptions and chosen names. Without one, their use is such an error too.
	Register Register
	// Blocklist is the built-in one if nil.
	Blocklist *Blocklist
	// OnCrowded, unless nil, is called once per space, when it issues a number past CrowdedShare.
	OnCrowded func(space string)
	// Advise, unless nil, may return what to do about an unknown space, in place of creating it.
	Advise func(space string) string
}

// Service serves the spaces of one Catalog. It does nothing until a space is asked for, and is safe
// for concurrent use. No call waits on the store for more than a few seconds.
type Service struct {
	catalog Catalog
	config  Config
	// directory only tells which spaces exist, which it does cheaply under a flood of unknown names.
	directory *segment.Allocator

	mu     sync.RWMutex
	spaces map[string]*OpenSpace
	closed bool
}

// NewService returns a service, which the caller must Close.
func NewService(catalog Catalog, config Config) *Service {
	if config.Blocklist == nil {
		config.Blocklist, _ = NewBlocklist() // the built-in words are valid
	}
	return &Service{
		catalog: catalog, config: config,
		directory: segment.NewAllocator(catalog, segment.Config{}), spaces: map[string]*OpenSpace{},
	}
}

// Space returns a space, ready for use.
func (s *Service) Space(ctx context.Context, name string) (*OpenSpace, error) {
	s.mu.RLock()
	open := s.spaces[name]
	s.mu.RUnlock()
	if open != nil {
		return open, nil
	}
	open, err := s.open(ctx, strings.Clone(name))
	if errors.Is(err, segment.ErrUnknownTag) || errors.Is(err, ErrUnknownSpace) {
		return nil, s.unknownSpace(strings.Clone(name))
	}
	return open, err
}

func (s *Service) unknownSpace(name string) error {
	if s.config.Advise != nil {
		if advice := s.config.Advise(name); advice != "" {
			return remedy.Attach(fmt.Errorf("%w: %s; %s", ErrUnknownSpace, name, advice), remedy.BringOver)
		}
	}
	return remedy.Attach(fmt.Errorf("%w: %s; create it first", ErrUnknownSpace, name), remedy.CreateSpace, name)
}

func (s *Service) open(ctx context.Context, name string) (*OpenSpace, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if _, err := s.directory.Counter(ctx, CounterPrefix+name); err != nil {
		return nil, err
	}
	var space Space
	err := callStore(ctx, func(ctx context.Context) (err error) {
		space, err = loadSpace(ctx, s.catalog, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	codec, err := NewCodec(space.Format)
	if err != nil {
		return nil, err
	}
	space.Format.Key = Key{}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fmt.Errorf("%w: the service is closed", segment.ErrUnavailable)
	}
	if s.spaces[name] == nil {
		open := &OpenSpace{space: space, codec: codec, service: s, reading: make(chan struct{}, 1)}
		open.allocator = segment.NewAllocator(s.catalog, segment.Config{
			End: space.end(), MaxStep: min(space.end()/reservedShare, 1_000_000),
			OnChange: func(_ string, err error) { open.noteFailure(err) },
		})
		s.spaces[name] = open
	}
	return s.spaces[name], nil
}

// Usage is [ListSpaces] on the service's catalog.
func (s *Service) Usage(ctx context.Context) (usages []Usage, err error) {
	err = callStore(ctx, func(ctx context.Context) (err error) {
		usages, err = ListSpaces(ctx, s.catalog)
		return err
	})
	return usages, err
}

// Discard drops every number that is reserved and not yet issued, as [segment.Allocator.Discard] does.
func (s *Service) Discard() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, open := range s.spaces {
		open.allocator.Discard()
		open.dropLeftover()
	}
}

// Close ends the fetches under way.
func (s *Service) Close() {
	s.directory.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, open := range s.spaces {
		open.allocator.Close()
	}
}

// callStore bounds a call, and marks an error of the store's own as segment.ErrUnavailable.
func callStore(ctx context.Context, call func(context.Context) error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", segment.ErrUnavailable, context.Cause(ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := call(ctx)
	for _, answer := range []error{nil, ErrUnknownSpace, ErrExhausted, ErrUnknownCode, ErrExpired, ErrRevoked, ErrRedeemed, ErrNameTaken} {
		if errors.Is(err, answer) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", segment.ErrUnavailable, err)
}
