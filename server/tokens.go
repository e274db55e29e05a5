package server

import "github.com/firn-id/firn/server/internal/auth"

// Tokens is the content of a tokens file, from [LoadTokens]. It is safe for concurrent use.
type Tokens struct{ file auth.File }

// NewToken returns a random secret and its line for a tokens file, without a newline. The line does
// not reveal the secret. A token that is given no scopes gets the scope "all".
func NewToken(name string, scopes []string) (line, secret string, err error) {
	return auth.NewToken(name, scopes)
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
