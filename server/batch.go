package server

import (
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/valyala/fasthttp"
)

const (
	contentTypeText = "text/plain; charset=utf-8"
	contentTypeJSON = "application/json"
)

// shape is the text around and between the values of a response, none of which needs escaping.
type shape struct {
	contentType           string
	head, separator, tail string
}

var plainText = shape{contentType: contentTypeText, separator: "\n", tail: "\n"}

func jsonValue(key string) shape {
	return shape{contentType: contentTypeJSON, head: `{"` + key + `":"`, tail: "\"}\n"}
}

func jsonList(key string) shape {
	return shape{contentType: contentTypeJSON, head: `{"` + key + `":["`, separator: `","`, tail: "\"]}\n"}
}

// values is the content of a batch, turned into text only as it is sent.
type values interface {
	// reserve gets count values, and returns the length of their text without separators.
	reserve(count int) (textBytes int, err error)
	// appendNext appends the next count values, each followed by the separator.
	appendNext(dst []byte, count int, separator string) []byte
}

// batch is a response body of which one chunk at most is in memory.
type batch struct {
	shape  *shape
	values values
	count  int
	slots  *gate // where it holds a slot until Close
}

// chunk has room for chunkCount of the longest values.
type chunk [chunkCount * maxValueBytes]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// sendOne answers with one number, and does not allocate.
func sendOne(ctx *fasthttp.RequestCtx, shape *shape, number int64) {
	var buffer [64]byte
	text := strconv.AppendInt(append(buffer[:0], shape.head...), number, 10)
	ctx.SetBody(append(text, shape.tail...))
}

// batchSlots bounds the streamed batches in flight.
type batchSlots struct{ usual, large *gate }

func newBatchSlots(limits limits, lag *lagMeter) batchSlots {
	return batchSlots{newGate(limits.batches, nil), newGate(limits.largeBatches, lag)}
}

// send answers with count values. A batch that gets no slot uses none up.
func (s batchSlots) send(ctx *fasthttp.RequestCtx, shape *shape, values values, count int) error {
	b := &batch{shape: shape, values: values, count: count}
	if count <= inlineCount {
		if _, err := values.reserve(count); err != nil {
			return err
		}
		_, err := b.WriteTo(ctx)
		return err
	}

	b.slots = s.usual
	if count > chunkCount {
		b.slots = s.large
	}
	if !b.slots.enter() {
		return errTooManyBatches
	}
	// From here fasthttp closes the batch, whether it is sent, cut short or replaced by an error.
	ctx.SetBodyStream(b, 0)
	textBytes, err := values.reserve(count)
	if err != nil {
		return err
	}
	ctx.Response.Header.SetContentLength(len(shape.head) + textBytes + (count-1)*len(shape.separator) + len(shape.tail))
	if c, ok := ctx.Conn().(*conn); ok {
		c.holdNext, ctx.Response.ImmediateHeaderFlush = true, true
	}
	return nil
}

// WriteTo writes the whole body.
func (b *batch) WriteTo(w io.Writer) (written int64, err error) {
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	text := buffer[:copy(buffer[:], b.shape.head)]
	for left := b.count; left > 0 && err == nil; left -= chunkCount {
		text = b.values.appendNext(text, min(left, chunkCount), b.shape.separator)
		if left <= chunkCount {
			text = append(text[:len(text)-len(b.shape.separator)], b.shape.tail...)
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

// Close frees the batch's slot, and its values' share of a budget if they have one.
func (b *batch) Close() error {
	if budgeted, ok := b.values.(interface{ release() }); ok {
		budgeted.release()
	}
	if b.slots != nil {
		b.slots.leave()
		b.slots = nil
	}
	return nil
}
