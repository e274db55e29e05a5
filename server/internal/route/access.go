package route

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/auth"
	"github.com/firn-id/firn/server/internal/reply"
)

var (
	errNoToken    = reply.Errorf(errcode.Unauthorized, "this node needs a token; send the header Authorization: Bearer SECRET")
	errWrongToken = reply.Errorf(errcode.Unauthorized, "the token is not known; send the secret that `firn token new` printed, and have the node reload its tokens file")
)

// Access says who may use a route on a node with tokens. The zero Access admits nobody.
type Access struct {
	// Open needs no token, and Unmetered is exempt from the rate limit.
	Open, Unmetered bool
	// AnyOf are the rights of which a token needs one. For DELETE and PUT, ToChange replaces them if it is set.
	AnyOf, ToChange auth.Rights
	// Name reads the tag, space or scope that the request is about. A handler that may settle on
	// another name must call Allow for that one.
	Name func(*fasthttp.RequestCtx) (string, error)
	// SecretParam, if set, is a parameter that may carry the secret.
	SecretParam string
}

// takesBasic holds only for routes that change nothing, because a browser that has the password
// also sends it with the requests that other sites make.
func (a *Access) takesBasic() bool { return a.AnyOf&auth.Monitor != 0 }

type tokenKey struct{}

// Token returns the token that admitted a request, or nil if none was needed.
func Token(ctx *fasthttp.RequestCtx) *auth.Token {
	token, _ := ctx.UserValue(tokenKey{}).(*auth.Token)
	return token
}

// Caller returns whom a request's rates apply to.
func (r *Router) Caller(ctx *fasthttp.RequestCtx) admit.Caller {
	if token := Token(ctx); token != nil {
		return admit.Caller{Token: token.Name}
	}
	return admit.CallerAt(r.address(ctx))
}

// admit applies tokens and the rate limit. It does not allocate for a bearer token that it admits.
func (r *Router) admit(ctx *fasthttp.RequestCtx, a *Access) error {
	var denied error
	if r.Tokens != nil && !a.Open {
		denied = r.authorize(ctx, a)
	}
	if r.Rate != nil && !a.Unmetered {
		if over, ok := errors.AsType[admit.OverRate](r.Rate.Spend(r.Caller(ctx))); ok {
			const message = "this token or address is over the node's rate limit; slow down, or ask for batches"
			return &reply.Error{Code: errcode.RateLimited, Message: message, RetryAfter: over.RetryAfter}
		}
	}
	return denied
}

// isStranger reports whether a node with tokens has let a request onto an open route without one.
func (r *Router) isStranger(ctx *fasthttp.RequestCtx, a *Access) bool {
	if r.Tokens == nil || !a.Open {
		return false
	}
	return r.Tokens.Find(a.headerSecret(ctx)) == nil
}

func (r *Router) authorize(ctx *fasthttp.RequestCtx, a *Access) error {
	secret := a.headerSecret(ctx)
	token := r.Tokens.Find(secret)
	if token == nil && a.SecretParam != "" { // the header may be meant for a gateway
		inParam, err := FormParam(ctx, a.SecretParam)
		if err != nil {
			return err
		} else if len(inParam) > 0 {
			secret, token = inParam, r.Tokens.Find(inParam)
		}
	}
	if token != nil {
		ctx.SetUserValue(tokenKey{}, token)
		return a.check(ctx, token)
	}
	ctx.Response.Header.Add(fasthttp.HeaderWWWAuthenticate, `Bearer realm="firn"`)
	if a.takesBasic() {
		ctx.Response.Header.Add(fasthttp.HeaderWWWAuthenticate, `Basic realm="firn", charset="UTF-8"`)
	}
	if len(secret) == 0 {
		return errNoToken
	}
	return errWrongToken
}

// headerSecret returns what the Authorization header offers, which is valid only during the request.
func (a *Access) headerSecret(ctx *fasthttp.RequestCtx) []byte {
	scheme, credentials, _ := bytes.Cut(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization), []byte(" "))
	credentials = bytes.TrimSpace(credentials)
	switch {
	case bytes.EqualFold(scheme, []byte("Bearer")):
		return credentials
	case a.takesBasic() && bytes.EqualFold(scheme, []byte("Basic")):
		if pair, err := base64.StdEncoding.AppendDecode(nil, credentials); err == nil {
			_, password, _ := bytes.Cut(pair, []byte(":"))
			return password
		}
	}
	return nil
}

func (a *Access) check(ctx *fasthttp.RequestCtx, token *auth.Token) error {
	needed := a.AnyOf
	if a.ToChange != 0 && (ctx.IsDelete() || ctx.IsPut()) {
		needed = a.ToChange
	}
	if token.Has(needed) {
		return nil
	}
	if a.Name == nil {
		return reply.Errorf(errcode.Forbidden, "token %s lacks the scope %s; add it in the tokens file", token.Name, needed.Scope())
	}
	name, err := a.Name(ctx)
	if err != nil {
		return err
	}
	return Allow(ctx, name, needed)
}

// Allow returns an error unless the request's token, if one was needed, has a right on the name.
func Allow(ctx *fasthttp.RequestCtx, name string, needed auth.Rights) error {
	token := Token(ctx)
	if token == nil || token.Has(needed) || token.HasOn(name, needed) {
		return nil
	}
	return reply.Errorf(errcode.Forbidden, "token %s lacks the scope %s:%.128s; add it in the tokens file", token.Name, needed.Scope(), name)
}
