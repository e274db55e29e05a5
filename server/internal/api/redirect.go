package api

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server/internal/reply"
	"github.com/firn-id/firn/server/internal/route"
)

const (
	redirectPrefix = "/s/"
	longLinkBytes  = 1024
	// proxyLinkBytes leaves room for the other headers in the 4 KiB that nginx allows by default.
	proxyLinkBytes = 3900
)

// withoutPunctuation drops what follows a link in a sentence, which chat programs take for part of it.
// Chinese and Japanese put no space after a comma or a full stop, so the next words come along too.
func withoutPunctuation(typed string) string {
	endsClause := func(r rune) bool {
		return r >= utf8.RuneSelf && unicode.IsPunct(r) && !unicode.In(r, unicode.Dash, unicode.Pc)
	}
	if i := strings.IndexFunc(typed, endsClause); i >= 0 {
		typed = typed[:i]
	}
	return strings.TrimRightFunc(typed, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

func (s *Codes) serveRedirect(ctx *fasthttp.RequestCtx) error {
	return s.lookUp(ctx, redirectPrefix, withoutPunctuation, func(wait context.Context, space *shortcode.OpenSpace, typed string) error {
		if definition := space.Space(); definition.Kind != shortcode.KindStored {
			return reply.Errorf(errcode.WrongKind, "%s is %s, and only a stored space has links", definition.Name, definition.Kind)
		}
		value, err := space.Value(wait, typed)
		if err != nil {
			return err
		}
		location, ok := locationOf(string(value))
		if !ok {
			return shortcode.ErrUnknownCode // /s is open to all, who must not learn that a voucher is live
		}
		redirect(ctx, string(value), location)
		return nil
	})
}

// redirect sends the caller to a link, of which location is the ASCII form. If that is too long for a
// proxy, browsers also take the link in UTF-8, or a page that leads on.
func redirect(ctx *fasthttp.RequestCtx, link, location string) {
	if len(location) > proxyLinkBytes && route.Proxied(ctx) {
		location = link
		if len(link) > proxyLinkBytes {
			const page = `<!doctype html><meta http-equiv="refresh" content="0;url=%s"><title>Redirecting</title><a href="%[1]s">Continue</a>`
			reply.Bytes(ctx, "text/html; charset=utf-8", fmt.Appendf(nil, page, html.EscapeString(link)))
			return
		}
	}
	ctx.Response.Header.Set(fasthttp.HeaderLocation, location) // ctx.Redirect would normalise the URL
	ctx.SetStatusCode(fasthttp.StatusFound)
	if len(location) > longLinkBytes {
		ctx.SetConnectionClose() // or an idle connection would keep the header's buffers
	}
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
