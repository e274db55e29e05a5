package register

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	// MaxCount is the most codes that one command issues, or revokes from a list.
	MaxCount = 10_000_000
	// maxSpanLength keeps a span's row small even if most of its codes are blocked.
	maxSpanLength = 10_000
)

// Order says what to issue.
type Order struct {
	Count int64
	// Batch may be empty. One that exists is added to.
	Batch string
	// Value and TTL are for a stored space.
	Value []byte
	TTL   time.Duration
}

func (c Command) check(o Order) error {
	switch {
	case o.Count < 1 || o.Count > MaxCount:
		return fmt.Errorf("%w count %d: want 1 to %d", shortcode.ErrInvalid, o.Count, MaxCount)
	case !c.isStored() && (len(o.Value) > 0 || o.TTL != 0):
		return fmt.Errorf("%w: %s is issued, and only a stored space takes a value or a ttl", shortcode.ErrWrongKind, c.name())
	case c.isStored() && c.Database == nil:
		return errNeedsDatabase
	case o.Batch == "":
		return shortcode.CheckValue(o.Value, o.TTL)
	case !c.keepsBatches():
		return errNoBatches
	}
	return cmp.Or(CheckBatch(o.Batch), shortcode.CheckValue(o.Value, o.TTL))
}

// Issue reserves all the codes, waits for a witness, and then gives each to use once it is live.
// Whenever it stops, every code that it has made is in the batch.
func (c Command) Issue(ctx context.Context, o Order, use func(code string) error) error {
	if err := c.check(o); err != nil {
		return err
	}
	before, err := c.inspect(ctx)
	if err != nil {
		return err
	}
	if err := c.checkRoom(ctx, o.Count); err != nil {
		return err
	}
	reserved, err := c.reserveAll(ctx, o)
	if err == nil {
		err = c.awaitWitness(ctx, before, reserved[len(reserved)-1].end())
	}
	if err != nil {
		if len(reserved) > 0 && o.Batch != "" {
			c.OnNotice(fmt.Sprintf("%d codes were reserved for batch %s, and none was printed", reserved.count(), o.Batch))
		}
		return err
	}
	var done int64
	for numbers := range reserved.pages() {
		if c.isStored() {
			if err = c.checkNotFenced(ctx, before); err == nil {
				err = bounded(ctx, func(ctx context.Context) error { return c.Vault.PutCodes(ctx, c.name(), numbers, o.Value, o.TTL) })
			}
		}
		for i := 0; i < len(numbers) && err == nil; i++ {
			code, _ := c.Space.Spell(numbers[i])
			err = use(code)
		}
		if err != nil {
			return err
		}
		done += int64(len(numbers))
		c.OnProgress("issuing", done, o.Count)
	}
	return c.checkNotFenced(ctx, before)
}

// checkRoom keeps an order that blocked codes make too large from using up a part of the space.
func (c Command) checkRoom(ctx context.Context, count int64) error {
	number, err := c.reserved(ctx)
	if err != nil || c.end()-number >= 2*count {
		return err
	}
	for ; count > 0 && count <= c.end()-number; number++ {
		if _, blocked := c.Space.Spell(number); !blocked {
			count--
		}
	}
	if count > 0 {
		return c.exhausted()
	}
	return nil
}

func (c Command) exhausted() error {
	return remedy.Attach(fmt.Errorf("%w: %s has too few codes left; create a longer space with another prefix", shortcode.ErrExhausted, c.name()),
		remedy.CreateLongerSpace)
}

// reserveAll returns what it has reserved, also with an error.
func (c Command) reserveAll(ctx context.Context, o Order) (reserved spans, _ error) {
	if all, err := c.spans(ctx, ""); err != nil {
		return nil, err
	} else if had := all.of(o.Batch).count(); had > 0 {
		c.OnNotice(fmt.Sprintf("batch %s has %d codes already, and these are added to it", o.Batch, had))
	}
	for done := int64(0); done < o.Count; {
		var s span
		err := bounded(ctx, func(ctx context.Context) (err error) {
			s, err = c.reserve(ctx, o.Batch, o.Count-done)
			return err
		})
		if err != nil {
			return reserved, err
		}
		reserved, done = append(reserved, s), done+spans{s}.count()
		c.OnProgress("reserving", done, o.Count)
	}
	return reserved, nil
}

// reserve takes one span towards the wanted number of codes.
func (c Command) reserve(ctx context.Context, batch string, wanted int64) (s span, _ error) {
	take := func(tag segment.Tag) (int64, error) {
		if c.end()-tag.Next < wanted {
			return 0, c.exhausted()
		}
		for s = (span{versioned: versioned{format}, Batch: batch, First: tag.Next}); s.Length < maxSpanLength && s.end() < c.end() && (spans{s}).count() < wanted; s.Length++ {
			if _, blocked := c.Space.Spell(s.end()); blocked {
				s.Skipped = append(s.Skipped, s.Length)
			}
		}
		if len(s.Skipped) == maxSpanLength {
			return 0, fmt.Errorf("%w blocklist: it blocks nearly every code of space %s", shortcode.ErrInvalid, c.name())
		}
		return s.end(), nil
	}
	err := c.Counters.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
		if batch == "" {
			return c.Counters.UpdateTag(ctx, counterOf(c.name()), take)
		}
		return c.Counters.books().UpdateBook(ctx, counterOf(c.name()), []string{totalsName}, func(tag segment.Tag, rows map[string]string) (int64, map[string]string, error) {
			next, takeErr := take(tag)
			totals, err := decode[totalsRow](totalsName, rows[totalsName])
			totals.Format, totals.Batched = format, totals.Batched+spans{s}.count()
			return next, map[string]string{totalsName: encode(totals), string(spanLetter) + strconv.FormatInt(s.First, 10): encode(s)}, cmp.Or(takeErr, err)
		})
	})
	return s, err
}
