package register

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/shortcode"
)

const (
	revocationsAtOnce = 16
	maxUnknownListed  = 10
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
	revoke := c.revokeRecords
	if c.isStored() {
		revoke = c.revokeStoredForGood
	}
	for numbers := range found.pages() {
		page, err := revoke(ctx, codesOf(numbers))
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
	count, revoke := int64(len(numbers)+len(names)), c.revokeRecords
	if c.isStored() {
		revoke = c.revokeStored
	}
	for page := range slices.Chunk(numbers, recordsPerWrite) {
		issued := slices.DeleteFunc(codesOf(page), func(code shortcode.Code) bool {
			if code.Number >= next {
				total.add(c.unknown(code))
			}
			return code.Number >= next
		})
		outcome, err := revoke(ctx, issued)
		if err != nil {
			return total, err
		}
		total.add(outcome)
		c.OnProgress("revoking", total.done(), count)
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

// revokeRecords is for codes of an issued space, and for names.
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

// notRedeemed returns the numbers of such codes, and counts the others.
func (c Command) notRedeemed(ctx context.Context, codes []shortcode.Code) (numbers []int64, outcome Revocation, _ error) {
	records, err := c.records(ctx, codes)
	for i, record := range records {
		if record.RedeemedAt.IsZero() {
			numbers = append(numbers, codes[i].Number)
		} else {
			outcome.Redeemed++
		}
	}
	return numbers, outcome, err
}

// revokeStoredForGood is for a batch's codes, which are never reused.
func (c Command) revokeStoredForGood(ctx context.Context, codes []shortcode.Code) (Revocation, error) {
	numbers, outcome, err := c.notRedeemed(ctx, codes)
	if err != nil {
		return outcome, err
	}
	outcome.Revoked = int64(len(numbers))
	return outcome, bounded(ctx, func(ctx context.Context) error { return c.Database.endForGood(ctx, c.name(), numbers) })
}

func (c Command) revokeStored(ctx context.Context, codes []shortcode.Code) (Revocation, error) {
	numbers, outcome, err := c.notRedeemed(ctx, codes)
	if err != nil {
		return outcome, err
	}
	var counting sync.Mutex
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(revocationsAtOnce)
	for _, number := range numbers {
		calls.Go(func() error {
			one, err := Revocation{Revoked: 1}, bounded(ctx, func(ctx context.Context) error { return c.Vault.RevokeCode(ctx, c.name(), number) })
			if errors.Is(err, shortcode.ErrUnknownCode) {
				one, err = c.unknown(shortcode.Code{Number: number}), nil
			}
			counting.Lock()
			defer counting.Unlock()
			outcome.add(one)
			return err
		})
	}
	err = calls.Wait()
	return outcome, err
}
