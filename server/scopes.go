package server

import (
	"errors"
	"strings"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// rights is a set of things that a token may do.
type rights uint8

const (
	rightIDs rights = 1 << iota
	rightSeq
	rightCodesRead
	rightCodesWrite
	rightOnce
	rightMonitor
	allRights = 1<<iota - 1
)

const scopeAll = "all"

// families are the scopes, narrow ones first. One with checkName may be narrowed, as in seq:order.
var families = []struct {
	scope     string
	rights    rights
	checkName func(string) error
}{
	{"ids", rightIDs, nil},
	{"seq", rightSeq, segment.CheckName},
	{"codes-read", rightCodesRead, shortcode.CheckName},
	{"codes-write", rightCodesWrite, shortcode.CheckName},
	{"once", rightOnce, func(scope string) error { return once.Key{Scope: scope, Name: "any"}.Validate() }},
	{"monitor", rightMonitor, nil},
	{"codes", rightCodesRead | rightCodesWrite, shortcode.CheckName},
	{scopeAll, allRights, nil},
}

// These quote nothing, since a secret may have been pasted in a scope's place.
var (
	errUnknownScope = errors.New("want all, ids, monitor, seq[:TAG], codes[:SPACE], codes-read[:SPACE], codes-write[:SPACE] or once[:SCOPE]")
	errScopeName    = errors.New("want the exact name of one tag, space or /once scope after the colon, or no colon for all of them")
)

// token is what a secret stands for. It does not change once it is loaded.
type token struct {
	name       string
	everywhere rights
	byName     map[string]rights // on one tag, space or /once scope
}

func (t *token) grant(scope string) error {
	prefix, name, narrowed := strings.Cut(scope, ":")
	for _, family := range families {
		switch {
		case family.scope != prefix || narrowed && family.checkName == nil:
			continue
		case !narrowed:
			t.everywhere |= family.rights
		case family.checkName(name) != nil:
			return errScopeName
		default:
			t.byName[name] |= family.rights
		}
		return nil
	}
	return errUnknownScope
}

// scope names the narrowest family that gives one of the rights.
func (r rights) scope() string {
	for _, family := range families {
		if family.rights&r != 0 {
			return family.scope
		}
	}
	return scopeAll
}
