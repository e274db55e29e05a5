package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firn-id/firn/pkg/shortcode"
)

// RunCatalog checks a store against the contract of [shortcode.Catalog], apart from what
// [RunCounters] covers. Its argument is as for [Run].
func RunCatalog(t *testing.T, open func(t *testing.T) (connect func() shortcode.Catalog)) {
	t.Helper()
	runChecks(t, open, func(c clients[shortcode.Catalog]) *catalogSuite { return &catalogSuite{c} }, []namedCheck[*catalogSuite]{
		{"a space keeps its first definition", firstDefinition},
		{"a refused space is not stored, and its definition not shown", refusedSpaces},
		{"racing creates have one winner", racingSpaces},
	})
}

type catalogSuite struct{ clients[shortcode.Catalog] }

func (s *catalogSuite) wantDefinition(name string, want []byte, wantErr error) {
	s.Helper()
	if got, err := s.peer.SpaceDefinition(s.Context(), name); !errors.Is(err, wantErr) || !bytes.Equal(got, want) {
		s.Fatalf("space %q has %q and error %v, want %q and %v", name, got, err, want, wantErr)
	}
}

func firstDefinition(s *catalogSuite) {
	spaces := map[string][]byte{"invites": []byte(`{"format":1}`), "a-b_9": everyByte(512), strings.Repeat("x", 64): {}}
	for name, definition := range spaces {
		s.wantDefinition(name, nil, shortcode.ErrUnknownSpace)
		s.wantErr(s.store.CreateSpace(s.Context(), name, definition), nil)
		s.wantErr(s.peer.CreateSpace(s.Context(), name, definition), shortcode.ErrSpaceExists)
		s.wantErr(s.peer.CreateSpace(s.Context(), name, []byte("another")), shortcode.ErrSpaceExists)
	}
	for name, definition := range spaces {
		s.wantDefinition(name, definition, nil)
	}
	for _, name := range []string{"Invites", "invites ", "invite", "", ".format", "../codes/invites", "\x00\xff"} {
		s.wantDefinition(name, nil, shortcode.ErrUnknownSpace)
	}
	if tags, err := s.peer.TagNames(s.Context()); err != nil || len(tags) != 0 {
		s.Fatalf("definitions show as the tags %q, with error %v", tags, err)
	}
}

func refusedSpaces(s *catalogSuite) {
	const secret = "5ec2e7"
	s.wantErr(s.store.CreateSpace(s.Context(), "taken", []byte(secret)), nil)
	for want, err := range map[error]error{
		shortcode.ErrSpaceExists: s.store.CreateSpace(s.Context(), "taken", []byte(secret)),
		shortcode.ErrInvalid:     s.store.CreateSpace(s.Context(), "a/b", []byte(secret)),
		context.Canceled:         s.store.CreateSpace(s.endedContext(), "late", []byte(secret)),
	} {
		if s.wantErr(err, want); strings.Contains(err.Error(), secret) {
			s.Errorf("the definition is in the error %v", err)
		}
	}
	s.wantDefinition("late", nil, shortcode.ErrUnknownSpace)
	_, err := s.store.SpaceDefinition(s.endedContext(), "taken")
	s.wantErr(err, context.Canceled)
}

// racingSpaces starts on an empty store, so the racers also race to set it up.
func racingSpaces(s *catalogSuite) {
	var winners atomic.Int64
	s.race(func(racer int, store shortcode.Catalog) error {
		mine := fmt.Append(nil, "by ", racer)
		created := store.CreateSpace(s.Context(), "invites", mine)
		if created == nil {
			winners.Add(1)
		} else if !errors.Is(created, shortcode.ErrSpaceExists) {
			return created
		}
		stored, err := store.SpaceDefinition(s.Context(), "invites")
		if err == nil && bytes.Equal(stored, mine) != (created == nil) {
			return fmt.Errorf("racer %d got error %q and then read %q", racer, fmt.Sprint(created), stored)
		}
		return err
	})
	if winners.Load() != 1 {
		s.Fatalf("got %d winners", winners.Load())
	}
}
