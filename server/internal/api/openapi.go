package api

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/reply"
)

//go:embed openapi.json
var openAPISource string

// openAPI is the description with the error codes filled in. They are examples and not an enum, so
// that a generated client still reads the errors of a later release.
var openAPI = sync.OnceValue(func() []byte {
	var codes, meanings []string
	for _, entry := range errcode.All() {
		codes, meanings = append(codes, entry.Code), append(meanings, fmt.Sprintf("- `%s` (%d): %s", entry.Code, entry.Status, entry.Meaning))
	}
	schema, _ := json.Marshal(map[string]any{"type": "string", "examples": codes, "description": strings.Join(meanings, "\n")}) // strings always encode
	return []byte(strings.Replace(openAPISource, `{"$comment":"filled in from package errcode"}`, string(schema), 1))
})

func serveOpenAPI(ctx *fasthttp.RequestCtx) error {
	reply.Bytes(ctx, reply.TypeJSON, openAPI())
	return nil
}
