package register

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	lookUpsAtOnce    = 100
	maxUnknownListed = 10
)

// Revocation counts what became of the codes.
type Revocation struct {
	// Revoked includes those that were revoked before. Redeemed ones are left as they are.
	Revoked, Redeemed, Unknown int64
	// FirstUnknown are some of those that were never issued.
	FirstUnknown []string
}

func (r *Revocation) add(page Revocation) {
	r.Revoked, r.Redeemed, r.Unknown = r.Revoked+page.Revoked, r.Redeemed+page.Redeemed, r.Unknown+page.Unknown
	r.FirstUnknown = append(r.FirstUnknown, page.FirstUnknown[:min(len(page.FirstUnknown), maxUnknownListed-len(r.FirstUnknown))]...)
}

func (r *Revocation) done() int64 { return r.Revoked + r.Redeemed + r.Unknown }

func (c Command) unknown(code shortcode.Code) Revocation {
	if code.Number != shortcode.NoNumber {
		code.Text, _ = c.Space.Spell(code.Number)
	}
	return Revocation{Unknown: 1, FirstUnknown: []string{code.Text}}
}

// RevokeBatch ends every code of a batch that is not redeemed. It may be repeated.
func (c Command) RevokeBatch(ctx context.Context, batch string) (total Revocation, _ error) {
	if err := CheckBatch(batch); err != nil {
		return total, err
	}
	found, err := c.spans(ctx, batch)
	if err != nil {
		return total, err
	}
	for numbers := range found.pages() {
		page, err := c.revokeNumbers(ctx, codesOf(numbers))
		if err != nil {
			return total, err
		}
		total.add(page)
		c.OnProgress("revoking", total.done(), found.count())
	}
	return total, nil
}

// Revoke ends the codes with those numbers and the chosen names, unless they are redeemed. It may be repeated.
func (c Command) Revoke(ctx context.Context, numbers []int64, names []string) (total Revocation, _ error) {
	if c.Database == nil {
		return total, errNeedsDatabase
	}
	next, err := c.reserved(ctx)
	if err != nil {
		return total, err
	}
	for page := range slices.Chunk(numbers, recordsPerWrite) {
		exists, err := c.exist(ctx, page, next)
		if err != nil {
			return total, err
		}
		var issued []shortcode.Code
		for i, code := range codesOf(page) {
			if exists[i] {
				issued = append(issued, code)
			} else {
				total.add(c.unknown(code))
			}
		}
		outcome, err := c.revokeNumbers(ctx, issued)
		if err != nil {
			return total, err
		}
		total.add(outcome)
		c.OnProgress("revoking", total.done(), int64(len(numbers)+len(names)))
	}
	for page := range slices.Chunk(names, recordsPerWrite) {
		var codes []shortcode.Code
		for _, name := range page {
			codes = append(codes, shortcode.Code{Text: name, Number: shortcode.NoNumber})
		}
		outcome, err := c.revokeRecords(ctx, codes)
		if err != nil {
			return total, err
		}
		total.add(outcome)
	}
	return total, nil
}

// revokeRecords takes the lock that a redemption takes, so each code is either revoked or redeemed.
func (c Command) revokeRecords(ctx context.Context, codes []shortcode.Code) (outcome Revocation, _ error) {
	now, err := c.now(ctx)
	if err != nil || len(codes) == 0 {
		return outcome, err
	}
	names := rowNames(codes)
	edit := func(p *page) error {
		outcome = Revocation{}
		for i, name := range names {
			switch old, err := p.get(name); {
			case err != nil:
				return err
			case old.RedeemedMs != 0:
				outcome.Redeemed++
			case codes[i].Number == shortcode.NoNumber && !old.Chosen:
				outcome.add(c.unknown(codes[i]))
			default:
				outcome.Revoked++
				p.put(name, old, old.followedBy(old.record().Revoke(now)))
			}
		}
		return nil
	}
	err = bounded(ctx, func(ctx context.Context) error {
		if err := c.Pin(ctx); err != nil {
			return err
		}
		// Behind a fence, a code that looks live may turn out to be redeemed.
		return afterNotice(func(waited bool) error {
			return c.Database.Gate.Do(ctx, fence.NeedGrant, func(ctx context.Context) error {
				_, err := editPage(ctx, c.Database, c.name(), names, waited, edit)
				return err
			})
		})
	})
	return outcome, err
}

// revokeNumbers also ends a stored space's codes in the vault, so that they lose their values and are never reused.
func (c Command) revokeNumbers(ctx context.Context, codes []shortcode.Code) (Revocation, error) {
	outcome, err := c.revokeRecords(ctx, codes)
	if err != nil || !c.isStored() {
		return outcome, err
	}
	records, err := c.records(ctx, codes)
	if err != nil {
		return outcome, err
	}
	var revoked []int64
	for i, record := range records {
		if record.RedeemedAt.IsZero() {
			revoked = append(revoked, codes[i].Number)
		}
	}
	return outcome, bounded(ctx, func(ctx context.Context) error { return c.Database.endForGood(ctx, c.name(), revoked) })
}

// exist reports for each number whether a code was made of it. next is the least that nobody has reserved.
func (c Command) exist(ctx context.Context, numbers []int64, next int64) ([]bool, error) {
	exists := make([]bool, len(numbers))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(lookUpsAtOnce)
	for i, number := range numbers {
		if exists[i] = number < next; !exists[i] || !c.isStored() {
			continue
		}
		calls.Go(func() error {
			return bounded(ctx, func(ctx context.Context) error {
				_, err := c.Vault.CodeValue(ctx, c.name(), number)
				exists[i] = !errors.Is(err, shortcode.ErrUnknownCode)
				if !exists[i] || errors.Is(err, shortcode.ErrExpired) || errors.Is(err, shortcode.ErrRevoked) {
					return nil
				}
				return err
			})
		})
	}
	return exists, calls.Wait()
}
