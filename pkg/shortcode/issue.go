package shortcode

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
)

// MaxBatch is the most codes that one call can issue.
const MaxBatch = 100_000

// maxSkipped ends a search for unblocked codes under a blocklist that leaves next to none.
const maxSkipped = 10 * MaxBatch

// OpenSpace is a space that a [Service] has loaded. It is safe for concurrent use.
type OpenSpace struct {
	space     Space
	codec     *Codec
	service   *Service
	allocator *segment.Allocator
	crowded   sync.Once

	mu sync.Mutex
	// leftover is what batches had drawn when they failed, so that the end of a space is not wasted.
	leftover []int64
	// drops counts the times that it was dropped, so that a batch in flight brings none of it back.
	drops int64

	reserved atomic.Int64  // the counter's Next, at least
	reading  chan struct{} // held while that is read from the store
	// Reads are numbered from 1, so that callers can share one that began after they came.
	readsBegun atomic.Int64
	lastRead   int64
	lastReadAt time.Time
}

// Space returns the space's definition, without its key.
func (o *OpenSpace) Space() Space { return o.space }

// Encode returns the code of the caller's own number, in an encoded space.
func (o *OpenSpace) Encode(number int64) (string, error) {
	if err := o.need(KindEncoded); err != nil {
		return "", err
	}
	return o.codec.Encode(number)
}

// AppendCodes issues count codes of an issued space, or none. It appends them to dst with nothing
// between them; each has [Format.Width] bytes.
func (o *OpenSpace) AppendCodes(ctx context.Context, dst []byte, count int) ([]byte, error) {
	if err := o.need(KindIssued); err != nil {
		return dst, err
	}
	if count < 1 || count > MaxBatch {
		return dst, fmt.Errorf("%w count %d: want 1 to %d", ErrInvalid, count, MaxBatch)
	}
	codes, _, err := o.draw(ctx, dst, count)
	return codes, err
}

// Spell returns the code of a number, or "" if the space has no such number, and whether the blocklist has it.
func (o *OpenSpace) Spell(number int64) (code string, blocked bool) {
	text, _ := o.codec.AppendCode(make([]byte, 0, 32), number)
	return string(text), o.service.config.Blocklist.blocksPast(text, len(o.space.Format.Prefix))
}

// draw takes count numbers whose codes are not blocked, and appends the codes to dst.
func (o *OpenSpace) draw(ctx context.Context, dst []byte, count int) (codes []byte, numbers []int64, err error) {
	counter, err := o.allocator.Counter(ctx, CounterPrefix+o.space.Name)
	if err != nil {
		return dst, nil, err
	}
	codes, numbers = dst, make([]int64, 0, count)
	add := func(number int64) {
		code, _ := o.codec.AppendCode(codes, number) // the counter ends where the codec does
		if !o.service.config.Blocklist.blocksPast(code[len(codes):], len(o.space.Format.Prefix)) {
			codes, numbers = code, append(numbers, number)
		}
	}
	leftover, drops := o.takeLeftover(count)
	for _, number := range leftover {
		add(number)
	}
	var ranges []segment.Range
	for drawn := 0; len(numbers) < count && err == nil; {
		if drawn += count - len(numbers); drawn > count+maxSkipped {
			err = fmt.Errorf("%w blocklist: it blocks nearly every code of space %s", ErrInvalid, o.space.Name)
			break
		}
		ranges, err = counter.AppendRanges(ctx, ranges[:0], count-len(numbers))
		for _, r := range ranges {
			for i := range r.Count {
				add(r.At(i))
			}
			o.noteDrawn(r.Last())
		}
	}
	if err == nil {
		return codes, numbers, nil
	}
	o.noteFailure(err)
	o.keepLeftover(numbers, drops)
	if errors.Is(err, segment.ErrExhausted) {
		err = o.exhausted(count)
	}
	return dst, nil, err
}

func (o *OpenSpace) takeLeftover(most int) (taken []int64, drops int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken = o.leftover[:min(most, len(o.leftover))]
	o.leftover = o.leftover[len(taken):]
	return taken, o.drops
}

// keepLeftover keeps the numbers of a batch that failed, unless the leftover was dropped meanwhile.
func (o *OpenSpace) keepLeftover(numbers []int64, drops int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if drops == o.drops {
		o.leftover = append(o.leftover, numbers[:min(len(numbers), MaxBatch-len(o.leftover))]...)
	}
}

func (o *OpenSpace) dropLeftover() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.leftover = nil
	o.drops++
}

// noteFailure drops the leftover if the store has forgotten that it is reserved.
func (o *OpenSpace) noteFailure(cause error) {
	if errors.Is(cause, segment.ErrMovedBack) || errors.Is(cause, segment.ErrUnknownTag) {
		o.dropLeftover()
	}
}

func (o *OpenSpace) noteDrawn(number int64) {
	o.noteReserved(number + 1)
	if warn := o.service.config.OnCrowded; warn != nil && (Usage{o.space, number}).Share() >= CrowdedShare {
		o.crowded.Do(func() { warn(o.space.Name) })
	}
}

func (o *OpenSpace) exhausted(count int) error {
	return remedy.Attach(fmt.Errorf("%w: %s has fewer than %d codes left for this node; create a longer space with another prefix", ErrExhausted, o.space.Name, count),
		remedy.CreateLongerSpace)
}

func (o *OpenSpace) need(kind Kind) error {
	switch {
	case o.space.Kind != kind:
		return fmt.Errorf("%w: %s is %s, and this needs one that is %s", ErrWrongKind, o.space.Name, o.space.Kind, kind)
	case kind == KindStored && o.service.config.Vault == nil:
		return remedy.Attach(fmt.Errorf("%w: stored codes need a database; start the node with one", errors.ErrUnsupported), remedy.GiveDatabase)
	}
	return nil
}
