package server

import "github.com/firn-id/firn/server/internal/auth"

// Tokens is the content of a tokens file, from [LoadTokens]. It is safe for concurrent use.
type Tokens struct{ file auth.File }

// NewToken returns a random secret and its line for a tokens file, without a newline. The line does
// not reveal the secret. A token that is given no scopes gets the scope "all".
func NewToken(name string, scopes []string) (line, secret string, err error) {
	return auth.NewToken(name, scopes)
}

// AddTinyidToken lets a secret that Tinyid's callers already have use the tags, by appending a line
// to a tokens file, which it creates if need be. If the file has the secret, added is false, and it is
// an error if that line lacks one of the tags. The name is empty after any other error.
func AddTinyidToken(path, secret string, tags []string) (name string, added bool, err error) {
	return auth.AddTinyidToken(path, secret, tags)
}

// LoadTokens reads a file of lines from [NewToken]. Its errors name the line, and quote none of it.
func LoadTokens(path string) (*Tokens, error) {
	t := &Tokens{auth.File{Path: path}}
	if err := t.Reload(); err != nil {
		return nil, err
	}
	return t, nil
}

// Reload reads the file again. Every later request, on any connection, meets the new tokens. After
// an error, all the old ones stay.
func (t *Tokens) Reload() error { return t.file.Load() }
