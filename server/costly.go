package server

import (
	"bytes"
	"container/list"
	"hash/maphash"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// This file bounds the memory of parsed requests. 4 KiB of tiny headers parse into twenty times
// that, and fasthttp keeps a request's buffers for the life of its connection.

// costlySlots bounds how many connections are busy with a costly request: one that is larger than
// usual, or that did not come in one piece. Any other request never touches it.
type costlySlots struct {
	limit int

	mu      sync.Mutex
	holders list.List // of *conn, oldest first
	leaving int       // have lost their slot, but not yet run to free their memory; at most limit
}

// take reports whether c got a slot. If none is free, the request that has been arriving for longest
// is timed out, so that slow senders cannot lock others out.
func (s *costlySlots) take(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for slot := s.holders.Front(); s.holders.Len() >= s.limit; slot = slot.Next() {
		if slot == nil || s.leaving >= s.limit {
			return false
		}
		holder, _ := slot.Value.(*conn)
		if phase, _ := holder.phase(); phase == phaseReading {
			_ = holder.SetReadDeadline(time.Now()) // fails only if it is closed already
			s.holders.Remove(slot)
			holder.displaced = true
			s.leaving++
		}
	}
	c.slot = s.holders.PushBack(c)
	return true
}

// release frees c's slot, if it took one.
func (s *costlySlots) release(c *conn) {
	if c.slot != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holders.Remove(c.slot)
		if c.displaced {
			s.leaving--
		}
		c.slot, c.displaced = nil, false
	}
}

// Read lets fasthttp wait for the rest of a request, or see a large one, only with a slot. The slot
// is kept until all that was read has been answered, since one read may bring several requests.
func (c *conn) Read(p []byte) (int, error) {
	if phase, _ := c.phase(); phase == phaseIdle {
		c.costly.release(c)
	} else if c.cutOff || c.slot == nil && !c.costly.take(c) {
		return 0, errTooManyCostly
	}
	c.recordBegun = false
	n, err := c.stream.Read(p)
	if c.slot == nil && (n > usualRequestBytes || lines(p[:n]) > usualRequestLines) && !c.costly.take(c) {
		// fasthttp answers an error only within a request, so it gets a first byte. Its next read
		// must fail even if a slot has come free, because the rest is gone.
		c.cutOff = true
		return 1, nil
	}
	return n, err
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// chunked is fasthttp's content length for a chunked body, whose trailers parse as headers do.
const chunked = -1

var requestSeed = maphash.MakeSeed()

// outgrows reports whether the buffers of an answered request may have become too large to keep.
// Each header and parameter has its own, which only grows, so every new request may add its size.
func (c *conn) outgrows(request *fasthttp.Request) bool {
	headers, target := request.Header.RawHeaders(), request.Header.RequestURI()
	if hash := maphash.Bytes(requestSeed, headers) ^ maphash.Bytes(requestSeed, target); hash != c.lastRequestHash {
		c.lastRequestHash = hash
		c.parsedBytes += len(headers) + targetCopies*len(target)
	}
	if c.parsedBytes <= keptRequestBytes && lines(headers) <= usualRequestLines && len(request.Body()) == 0 &&
		request.Header.ContentLength() != chunked {
		return false
	}
	c.parsedBytes, c.lastRequestHash = 0, 0
	return true
}
