package server

import "sync/atomic"

// budget bounds the memory of answers that have to be whole before they are sent.
type budget struct {
	limitBytes int64
	usedBytes  atomic.Int64
}

// share is a part of a budget, for one goroutine. The zero share holds nothing.
type share struct {
	budget *budget
	bytes  int64
}

// take returns a share at once, or errTooManyBatches.
func (b *budget) take(bytes int) (share, error) {
	if b.usedBytes.Add(int64(bytes)) > b.limitBytes {
		b.usedBytes.Add(-int64(bytes))
		return share{}, errTooManyBatches
	}
	return share{b, int64(bytes)}, nil
}

// release gives the share back, and may be repeated.
func (s *share) release() {
	if s.budget != nil {
		s.budget.usedBytes.Add(-s.bytes)
		s.budget = nil
	}
}
