package api

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/reply"
)

const (
	redirectPrefix = "/s/"
	longLinkBytes  = 1024
)

// errNotAURL says nothing of the value, since /s is open to people who may not read values.
var errNotAURL = reply.Errorf(errcode.NotAURL,
	"the code's value is not a link; store an absolute http or https URL with no user name, spaces or final newline")

func (s *Codes) serveRedirect(ctx *fasthttp.RequestCtx) error {
	return s.lookUp(ctx, redirectPrefix, func(wait context.Context, space *shortcode.OpenSpace, typed string) error {
		if definition := space.Space(); definition.Kind != shortcode.KindStored {
			return reply.Errorf(errcode.WrongKind, "%s is %s, and only a stored space has links", definition.Name, definition.Kind)
		}
		code, err := space.Resolve(wait, typed)
		if err != nil {
			return err
		}
		location, ok := locationOf(string(code.Value))
		if !ok {
			return errNotAURL
		}
		// Not ctx.Redirect, which would normalise the URL.
		ctx.Response.Header.Set(fasthttp.HeaderLocation, location)
		ctx.SetStatusCode(fasthttp.StatusFound)
		if len(location) > longLinkBytes {
			ctx.SetConnectionClose() // or an idle connection would keep the header's buffers
		}
		return nil
	})
}

// locationOf returns a value as a Location header, if it is an absolute http or https URL. It refuses
// what browsers and url.Parse read differently, and a user name, which can pass for the host.
func locationOf(value string) (location string, ok bool) {
	ambiguous := func(r rune) bool { return unicode.IsControl(r) || unicode.IsSpace(r) || r == '\\' }
	if !utf8.ValidString(value) || strings.ContainsFunc(value, ambiguous) {
		return "", false
	}
	link, err := url.Parse(value)
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Hostname() == "" || link.User != nil {
		return "", false
	}
	ascii := make([]byte, 0, len(value))
	for _, b := range []byte(value) {
		if b < utf8.RuneSelf {
			ascii = append(ascii, b)
		} else {
			ascii = fmt.Appendf(ascii, "%%%02X", b)
		}
	}
	return string(ascii), true
}
