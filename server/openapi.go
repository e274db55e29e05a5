package server

import (
	_ "embed"

	"github.com/valyala/fasthttp"
)

//go:embed openapi.json
var openAPIDocument []byte

func (s *service) serveOpenAPI(ctx *fasthttp.RequestCtx) error {
	sendShared(ctx, contentTypeJSON, openAPIDocument)
	return nil
}
