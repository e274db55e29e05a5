// Package shortcode turns numbers into codes that people can read out, and back.
//
// A [Codec] is a one-to-one map, so distinct numbers give distinct codes and issuing needs no
// look-up. A [Space] is a stored, frozen Codec with a counter; a [Service] issues, resolves,
// redeems and revokes the codes of spaces.
package shortcode

import "errors"

// Errors of this package are, or wrap, one of these or one of package segment's.
var (
	ErrInvalid      = errors.New("invalid")
	ErrUnknownSpace = errors.New("no such code space")
	ErrSpaceExists  = errors.New("a code space of that name exists")
	ErrWrongKind    = errors.New("the code space is of another kind")
	ErrExhausted    = errors.New("the code space is exhausted")
	ErrUnknownCode  = errors.New("no such code")
	ErrExpired      = errors.New("the code has expired")
	ErrRevoked      = errors.New("the code was revoked")
	ErrRedeemed     = errors.New("the code was redeemed already")
	ErrNameTaken    = errors.New("the name is taken")
)
