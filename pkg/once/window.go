package once

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	// generations is how many times a window rotates within its span.
	generations = 8

	defaultWindowBytes = 64 << 20
	minWindowBytes     = 64 << 10
)

// ErrUnknown is wrapped by [Window.IsFinished] when the window cannot know and has no fallback.
var ErrUnknown = errors.New("the window cannot know")

// Verdict is what a [Window] knows of an ID. Only Seen and Unseen are answers.
type Verdict int

// The verdicts of [Window.Lookup].
const (
	UnknownCold      Verdict = iota // the window has not been warmed
	UnknownShared                   // another process may have finished it
	UnknownForgotten                // it is no higher than an ID that expired, was evicted or was never loaded
	Unseen                          // it is not finished
	Seen                            // it is finished
)

// String describes the verdict in a few words.
func (v Verdict) String() string {
	switch v {
	case Seen:
		return "seen"
	case Unseen:
		return "unseen"
	case UnknownForgotten:
		return "outside the span or evicted"
	case UnknownShared:
		return "other processes finish IDs too"
	default:
		return "not warmed"
	}
}

// WindowConfig configures a [Window]. The zero value is valid.
type WindowConfig struct {
	// Span is how long an ID is kept at least, memory permitting: 1 s to [MaxRetention]. 0 means
	// [DefaultRetention].
	Span time.Duration
	// MaxBytes bounds the memory held between calls, at 64 KiB or more; 0 means 64 MiB. Near the
	// bound the lowest IDs are evicted. A rebuild briefly takes about three times as much again.
	MaxBytes int
	// SoleWriter promises that every ID finished since the start of [Window.Warm] is passed to this
	// window's Add. Without it, no verdict is ever [Unseen].
	SoleWriter bool
	// Fallback answers for [Window.IsFinished] when the window cannot: [IDHistory.IsFinished], or
	// the caller's own query.
	Fallback func(ctx context.Context, id int64) (bool, error)
}

// WindowStats describes a window's content.
type WindowStats struct {
	IDs     int
	Bytes   int   // as counted against MaxBytes
	Evicted int64 // IDs dropped for want of memory, ever
}

// Window is an exact set of recently finished IDs. It is safe for concurrent use, and starts no
// goroutine: Add rotates it.
//
// It is no lock. Two deliveries of one ID may both find it unseen, so the effect must still pass
// through a [Table] or a [Keeper].
type Window struct {
	config WindowConfig

	// writing admits one writer, which reads the fields below freely and takes reading only to
	// change them, so that look-ups go on during a rebuild.
	writing   sync.Mutex
	now       func() time.Time
	rotatedAt time.Time

	reading sync.RWMutex
	ids     *idSet
	warmed  bool
}

// NewWindow returns an empty window, which is not yet warmed.
func NewWindow(config WindowConfig) (*Window, error) {
	config.Span = cmp.Or(config.Span, DefaultRetention)
	config.MaxBytes = cmp.Or(config.MaxBytes, defaultWindowBytes)
	if config.Span < time.Second || config.Span > MaxRetention {
		return nil, fmt.Errorf("%w Span %v: want 1s to %v", ErrInvalid, config.Span, MaxRetention)
	}
	if config.MaxBytes < minWindowBytes {
		return nil, fmt.Errorf("%w MaxBytes %d: want at least %d", ErrInvalid, config.MaxBytes, minWindowBytes)
	}
	ids := &idSet{sparse: newSparseSet(0), forgottenUpTo: math.MinInt64}
	return &Window{config: config, now: time.Now, rotatedAt: time.Now(), ids: ids}, nil
}

// Warm adds the IDs that each visits, as if finished now. They must include every finished ID
// greater than above: pass [math.MinInt64] for a complete list, and for a list of recent IDs a
// number that no older ID exceeds. The window may be in use meanwhile. After an error it keeps what
// it was given, and is no more warmed than before.
func (w *Window) Warm(ctx context.Context, above int64, each func(ctx context.Context, visit func(id int64) error) error) error {
	err := each(ctx, func(id int64) error {
		w.Add(id)
		return ctx.Err()
	})
	if err != nil {
		return fmt.Errorf("cannot warm the window: %w", err)
	}
	w.Doubt(above)
	w.reading.Lock()
	defer w.reading.Unlock()
	w.warmed = true
	return nil
}

// Add remembers that the ID is finished. Call it only once that is durable.
func (w *Window) Add(id int64) {
	w.writing.Lock()
	defer w.writing.Unlock()

	period := w.config.Span / generations
	if rotations := int64(w.now().Sub(w.rotatedAt) / period); rotations > 0 {
		w.rotatedAt = w.rotatedAt.Add(time.Duration(rotations) * period)
		w.rebuild(uint8(min(rotations, generations+1)))
	}
	w.reading.Lock()
	w.ids.add(id)
	w.reading.Unlock()
	if w.ids.sparse.isFull() || w.ids.bytes() > w.config.MaxBytes {
		w.rebuild(0)
	}
}

func (w *Window) rebuild(rotations uint8) {
	// The eighth left free keeps rebuilds rare at the bound.
	ids := w.ids.rebuilt(rotations, w.config.MaxBytes-w.config.MaxBytes/8)
	w.reading.Lock()
	defer w.reading.Unlock()
	w.ids = ids
}

// Doubt stops the window from calling this ID, or a lower one, [Unseen]. A sole writer calls it
// after a commit or finish whose outcome is unknown.
func (w *Window) Doubt(id int64) {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.reading.Lock()
	defer w.reading.Unlock()
	w.ids.forget(id)
}

// Lookup says what the window knows of the ID, from memory alone.
func (w *Window) Lookup(id int64) Verdict {
	w.reading.RLock()
	defer w.reading.RUnlock()
	switch {
	case w.ids.contains(id):
		return Seen
	case !w.config.SoleWriter:
		return UnknownShared
	case !w.warmed:
		return UnknownCold
	case id <= w.ids.forgottenUpTo:
		return UnknownForgotten
	default:
		return Unseen
	}
}

// IsFinished answers from memory if it can, and otherwise asks the fallback and remembers a yes.
// It never guesses: it returns the fallback's error, or [ErrUnknown] if there is none.
func (w *Window) IsFinished(ctx context.Context, id int64) (bool, error) {
	verdict := w.Lookup(id)
	if verdict == Seen || verdict == Unseen {
		return verdict == Seen, nil
	}
	if w.config.Fallback == nil {
		return false, fmt.Errorf("%w of ID %d (%v): give it a Fallback", ErrUnknown, id, verdict)
	}
	finished, err := w.config.Fallback(ctx, id)
	if err != nil {
		return false, fmt.Errorf("cannot look up ID %d: %w", id, err)
	}
	if finished {
		w.Add(id)
	}
	return finished, nil
}

// Stats returns what the window holds now.
func (w *Window) Stats() WindowStats {
	w.writing.Lock()
	defer w.writing.Unlock()
	return WindowStats{IDs: w.ids.sparse.count + w.ids.denseCount, Bytes: w.ids.bytes(), Evicted: w.ids.evicted}
}
