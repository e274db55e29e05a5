package monitor

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/server/internal/reply"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/text.js
	pageTextScript string
	//go:embed page/decode.js
	pageDecodeScript string
	//go:embed page/incidents.js
	pageIncidentsScript string
	//go:embed page/stores.js
	pageStoresScript string
	//go:embed page/status.js
	pageStatusScript string
)

// statusPage is one document with its style and script inside, so that it needs no routes for them.
// Its policy allows those two by their hashes, requests to this node, and nothing else.
var statusPage = sync.OnceValues(func() (document []byte, policy string) {
	script := pageTextScript + pageDecodeScript + pageIncidentsScript + pageStoresScript + pageStatusScript
	inline := strings.NewReplacer("/* style */", pageStyle, "/* script */", script)
	return []byte(inline.Replace(pageHTML)), "default-src 'none'; style-src " + hashSource(pageStyle) + "; script-src " + hashSource(script) +
		"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func servePage(ctx *fasthttp.RequestCtx) error {
	document, policy := statusPage()
	ctx.Response.Header.Set(fasthttp.HeaderContentSecurityPolicy, policy)
	ctx.Response.Header.Set(fasthttp.HeaderReferrerPolicy, "no-referrer")
	reply.Bytes(ctx, "text/html; charset=utf-8", document)
	return nil
}
