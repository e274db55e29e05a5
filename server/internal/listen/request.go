package listen

import (
	"bytes"
	"hash/maphash"
	"net"
	"slices"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
)

const (
	// A request is large if its RequestBytes are above largeBytes.
	largeBytes = 8 << 10
	// chunked is fasthttp's content length for a chunked body.
	chunked = -1
)

// httpServer sets no timeouts and no concurrency, which Server enforces itself.
func (s *Server) httpServer() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      s.handle,
		ErrorHandler:                 s.handleUnreadable,
		ConnState:                    trackPhase,
		Logger:                       new(zerolog.Nop()),
		ReadBufferSize:               s.limits.HeaderBytes,
		WriteBufferSize:              writeBufferBytes,
		MaxRequestBodySize:           MaxBodyBytes,
		DisablePreParseMultipartForm: true,
		SecureErrorLogMessage:        true,
		NoDefaultServerHeader:        true,
		LazyRequestTime:              true,
	}
}

func trackPhase(socket net.Conn, state fasthttp.ConnState) {
	if c, ok := socket.(*conn); ok && state == fasthttp.StateActive {
		c.enter(phaseReading)
	} else if ok && state == fasthttp.StateIdle {
		c.enter(phaseIdle)
	}
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	c, _ := ctx.Conn().(*conn)
	c.enter(phaseAnswering)
	c.isHead = false
	s.arrivals.release(c)
	size := RequestBytes(&ctx.Request)
	if size <= largeBytes {
		s.handler.Serve(ctx)
	} else if slot, ok := s.large.Take(size); ok {
		defer slot.Release()
		s.handler.Serve(ctx)
	} else {
		s.handler.Refuse(ctx, ErrNoMemory)
	}
	if c.wire != nil && c.wire.bufferGrew && s.crowded() {
		ctx.SetConnectionClose() // package tls never shrinks its buffer
	}
	if c.parsed.tooLargeToKeep(&ctx.Request, size) {
		ctx.Request = fasthttp.Request{}
	}
}

// handleUnreadable answers a request that is malformed, too large or too slow.
func (s *Server) handleUnreadable(ctx *fasthttp.RequestCtx, cause error) {
	c, _ := ctx.Conn().(*conn)
	if phase, _ := c.phase(); phase != phaseIdle {
		c.cutOff = true
		c.endIn(0, refusalTimeout) // counted from now, as a busy node may have been slow to get here
	}
	s.handler.Refuse(ctx, cause)
	ctx.Response.SkipBody = c.isHead || ctx.IsHead()
	ctx.Request = fasthttp.Request{} // or the next connection would inherit its buffers
}

// parsedSize estimates the memory that text takes once fasthttp has parsed it: up to three copies,
// and an entry for each line. Tiny headers take twenty times their size.
func parsedSize(text []byte) int { return 3*len(text) + 80*bytes.Count(text, []byte("\n")) }

// RequestBytes estimates the memory of a parsed request.
func RequestBytes(request *fasthttp.Request) int {
	headers := request.Header.RawHeaders()
	if request.Header.ContentLength() == chunked { // its trailers are parsed as headers too
		headers = slices.Concat(request.Header.Header(), request.Header.TrailerHeader())
	}
	return parsedSize(headers) + parsedSize(request.Header.RequestURI()) + len(request.Body())
}

// parsedBuffers follows the growth of the buffers that fasthttp reuses from request to request.
// Each header and parameter has its own, which only grows, so every new request may add its size.
type parsedBuffers struct {
	bytes    int
	lastHash uint64
}

var hashSeed = maphash.MakeSeed()

// tooLargeToKeep counts a request that has been answered. A repeated one adds nothing.
func (b *parsedBuffers) tooLargeToKeep(request *fasthttp.Request, size int) bool {
	hash := maphash.Bytes(hashSeed, request.Header.RawHeaders()) ^ maphash.Bytes(hashSeed, request.Header.RequestURI())
	if hash != b.lastHash {
		b.bytes, b.lastHash = b.bytes+size, hash
	}
	if max(b.bytes, size) <= largeBytes {
		return false
	}
	*b = parsedBuffers{}
	return true
}
