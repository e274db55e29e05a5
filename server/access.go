package server

import (
	"bytes"
	"encoding/base64"

	"github.com/valyala/fasthttp"
)

var (
	errNoToken    = refusal(fasthttp.StatusUnauthorized, codeUnauthorized, "this node needs a token; send the header Authorization: Bearer SECRET")
	errWrongToken = refusal(fasthttp.StatusUnauthorized, codeUnauthorized, "the token is not known; send the secret that `firn token new` printed, and have the node reload its tokens file")
)

// access says who may use a route on a node with tokens. The zero access admits nobody.
type access struct {
	open bool
	// unmetered exempts the route from the rate limit.
	unmetered bool
	// anyOf are the rights of which a token needs one. For DELETE, toDelete replaces them if it is set.
	anyOf, toDelete rights
	// name reads the tag, space or scope. The handler reads it with the same function.
	name func(*fasthttp.RequestCtx) (string, error)
	// tinyid is set on Tinyid's routes, which take the secret as a parameter and refuse in their own way.
	tinyid *tinyidStyle
}

// takesBasic holds only for routes that change nothing, because a browser that has the password
// also sends it with the requests that other sites make.
func (a *access) takesBasic() bool { return a.anyOf&rightMonitor != 0 }

// tokenKey holds the request's token among its user values.
type tokenKey struct{}

// tokenOf returns the token that admitted a request, or nil if none was needed.
func tokenOf(ctx *fasthttp.RequestCtx) *token {
	t, _ := ctx.UserValue(tokenKey{}).(*token)
	return t
}

// admit applies tokens and the rate limit. It runs before any handler, and so before any replay.
// It does not allocate for a bearer token that it admits.
func (s *service) admit(ctx *fasthttp.RequestCtx, a *access) error {
	var denied error
	if s.options.Tokens != nil && !a.open {
		denied = s.authorize(ctx, a)
	}
	if s.requests != nil && !a.unmetered {
		if err := s.requests.spend(callerOf(ctx)); err != nil {
			return err
		}
	}
	return denied
}

func (s *service) authorize(ctx *fasthttp.RequestCtx, a *access) error {
	secret, err := a.secret(ctx)
	if err != nil {
		return err
	}
	t := s.options.Tokens.find(secret)
	if t == nil {
		ctx.Response.Header.Add(fasthttp.HeaderWWWAuthenticate, `Bearer realm="firn"`)
		if a.takesBasic() {
			ctx.Response.Header.Add(fasthttp.HeaderWWWAuthenticate, `Basic realm="firn", charset="UTF-8"`)
		}
		if len(secret) == 0 {
			return errNoToken
		}
		return errWrongToken
	}
	ctx.SetUserValue(tokenKey{}, t)
	return a.check(ctx, t)
}

// secret returns what the client offers, which is valid only during the request.
func (a *access) secret(ctx *fasthttp.RequestCtx) ([]byte, error) {
	scheme, credentials, _ := bytes.Cut(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization), []byte(" "))
	credentials = bytes.TrimSpace(credentials)
	switch {
	case bytes.EqualFold(scheme, []byte("Bearer")):
		return credentials, nil
	case a.tinyid != nil:
		return formParam(ctx, "token")
	case a.takesBasic() && bytes.EqualFold(scheme, []byte("Basic")):
		if pair, err := base64.StdEncoding.AppendDecode(nil, credentials); err == nil {
			_, password, _ := bytes.Cut(pair, []byte(":"))
			return password, nil
		}
	}
	return nil, nil
}

func (a *access) check(ctx *fasthttp.RequestCtx, t *token) error {
	needed := a.anyOf
	if a.toDelete != 0 && ctx.IsDelete() {
		needed = a.toDelete
	}
	if t.everywhere&needed != 0 || needed == allRights {
		return nil
	}
	if a.name == nil {
		return refusal(fasthttp.StatusForbidden, codeForbidden, "token %s lacks the scope %s; add it in the tokens file", t.name, needed.scope())
	}
	name, err := a.name(ctx)
	if err != nil || t.byName[name]&needed != 0 {
		return err
	}
	return refusal(fasthttp.StatusForbidden, codeForbidden, "token %s lacks the scope %s:%.128s; add it in the tokens file", t.name, needed.scope(), name)
}
