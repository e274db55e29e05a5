package auth

import (
	"errors"
	"strings"

	"github.com/firn-id/firn/pkg/once"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Rights is a set of things that a token may do.
type Rights uint8

// The rights. Any is all of them together.
const (
	IDs Rights = 1 << iota
	Seq
	CodesRead
	CodesWrite
	Once
	Monitor
	Leases
	Any = 1<<iota - 1
)

const scopeAll = "all"

// families are the scopes, narrow ones first. One with checkName may be narrowed, as in seq:order.
var families = []struct {
	scope     string
	rights    Rights
	checkName func(string) error
}{
	{"ids", IDs, nil},
	{"seq", Seq, segment.CheckName},
	{"codes-read", CodesRead, shortcode.CheckName},
	{"codes-write", CodesWrite, shortcode.CheckName},
	{"once", Once, func(scope string) error { return once.Key{Scope: scope, Name: "any"}.Validate() }},
	{"monitor", Monitor, nil},
	{"leases", Leases, nil},
	{"codes", CodesRead | CodesWrite, shortcode.CheckName},
	{scopeAll, Any, nil},
}

// These quote nothing, since a secret may have been pasted in a scope's place.
var (
	errUnknownScope = errors.New("want all, ids, leases, monitor, seq[:TAG], codes[:SPACE], codes-read[:SPACE], codes-write[:SPACE] or once[:SCOPE]")
	errScopeName    = errors.New("want the exact name of one tag, space or /once scope after the colon, or no colon for all of them")
)

// Token is what a secret stands for. It does not change once it is loaded.
type Token struct {
	Name       string
	everywhere Rights
	byName     map[string]Rights // on one tag, space or /once scope
}

func (t *Token) grant(scope string) error {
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

// Has reports whether the token has one of the rights everywhere.
func (t *Token) Has(anyOf Rights) bool { return t.everywhere&anyOf != 0 || anyOf == Any }

// HasOn reports whether the token has one of the rights on the named tag, space or /once scope.
func (t *Token) HasOn(name string, anyOf Rights) bool { return t.byName[name]&anyOf != 0 }

// Spelling returns a name as the token's scopes spell it, if they have it only in another case.
func (t *Token) Spelling(name string) string {
	if t.byName[name] == 0 {
		for own := range t.byName {
			if strings.EqualFold(own, name) {
				return own
			}
		}
	}
	return name
}

// Scope names the narrowest scope that gives one of the rights.
func (r Rights) Scope() string {
	for _, family := range families {
		if family.rights&r != 0 {
			return family.scope
		}
	}
	return scopeAll
}
