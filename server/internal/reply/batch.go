package reply

import (
	"errors"
	"io"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/server/internal/admit"
	"github.com/firn-id/firn/server/internal/listen"
)

const (
	// MaxCount is the most values in one answer.
	MaxCount = 100_000
	// InlineCount is the most values that are built in the connection's own buffer. More are streamed.
	InlineCount = 16
	// ChunkCount values are streamed at a time. A batch that needs more than one chunk is large.
	ChunkCount = 1000
	// MaxValueBytes covers the longest value with its separator, which is a UUID in JSON.
	MaxValueBytes = 40
)

// ErrTooManyBatches refuses a batch for which a pool has no room.
var ErrTooManyBatches = Errorf(errcode.Overloaded, "too many batches are in flight; try again, or ask for fewer at a time")

// Values is the content of a batch, turned into text only as it is sent. If it has a method
// Release, a streamed batch calls that when it ends.
type Values interface {
	// Reserve gets count values, and returns the length of their text without separators.
	Reserve(count int) (textBytes int, err error)
	// AppendNext appends the next count values, each followed by the separator.
	AppendNext(dst []byte, count int, separator string) []byte
}

// Batches bounds the streamed batches in flight. Large ones have their own pool, so that clients
// that read them slowly do not hold up the rest.
type Batches struct{ Usual, Large *admit.Pool }

// Send answers with count values. A batch that gets no slot uses none up.
func (pools Batches) Send(ctx *fasthttp.RequestCtx, shape *Shape, values Values, count int) error {
	b := &batch{shape: shape, values: values, count: count}
	if count <= InlineCount {
		if _, err := values.Reserve(count); err != nil {
			return err
		}
		_, err := b.WriteTo(ctx)
		return err
	}

	pool := pools.Usual
	if count > ChunkCount {
		pool = pools.Large
	}
	var ok bool
	if b.slot, ok = pool.Take(1); !ok {
		return ErrTooManyBatches
	}
	// From here fasthttp closes the batch, whether it is sent, cut short or replaced by an error.
	ctx.SetBodyStream(b, 0)
	textBytes, err := values.Reserve(count)
	if err != nil {
		return err
	}
	ctx.Response.Header.SetContentLength(len(shape.Head) + textBytes + (count-1)*len(shape.Separator) + len(shape.Tail))
	listen.SendHeaderWithBody(ctx, true)
	return nil
}

// batch is a response body of which one chunk at most is in memory.
type batch struct {
	shape  *Shape
	values Values
	count  int
	slot   admit.Slot
}

type chunk [ChunkCount * MaxValueBytes]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// WriteTo writes the whole body.
func (b *batch) WriteTo(w io.Writer) (written int64, err error) {
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	text := buffer[:copy(buffer[:], b.shape.Head)]
	for left := b.count; left > 0 && err == nil; left -= ChunkCount {
		text = b.values.AppendNext(text, min(left, ChunkCount), b.shape.Separator)
		if left <= ChunkCount {
			text = append(text[:len(text)-len(b.shape.Separator)], b.shape.Tail...)
		}
		var n int
		n, err = w.Write(text)
		written, text = written+int64(n), text[:0]
	}
	return written, err
}

// SupportsBodyWriteTo makes fasthttp use WriteTo.
func (*batch) SupportsBodyWriteTo() bool { return true }

// Read is there because fasthttp takes a body as an io.Reader.
func (*batch) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Close frees what the batch holds.
func (b *batch) Close() error {
	if holder, ok := b.values.(interface{ Release() }); ok {
		holder.Release()
	}
	b.slot.Release()
	return nil
}
