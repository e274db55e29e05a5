package shortcode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// maxReuseRounds bounds the tries to replace reused codes that turned out to be barred.
	maxReuseRounds = 20
	// rivalReuses is how many more codes a reuse checks than it needs, as others may take the first.
	rivalReuses = 100
)

// CheckValue returns an error that wraps [ErrInvalid] unless a stored code may have the value and the ttl.
func CheckValue(value []byte, ttl time.Duration) error {
	switch {
	case len(value) > MaxValueBytes:
		return fmt.Errorf("%w value of %d bytes: want %d at most", ErrInvalid, len(value), MaxValueBytes)
	case ttl != 0 && (ttl < time.Millisecond || ttl > MaxTTL):
		return fmt.Errorf("%w ttl %s: want from 1ms to 100 years", ErrInvalid, ttl)
	}
	return nil
}

// AppendStoredCodes is AppendCodes for a stored space. Every code gets the value, durably, and
// expires after ttl unless that is 0. Codes that have rested are reused only once no new ones are left.
func (o *OpenSpace) AppendStoredCodes(ctx context.Context, dst []byte, count int, value []byte, ttl time.Duration) ([]byte, error) {
	if err := cmp.Or(o.need(KindStored), CheckValue(value, ttl)); err != nil {
		return dst, err
	} else if count < 1 || count > MaxStoredBatch {
		return dst, fmt.Errorf("%w count %d: want 1 to %d in a stored space", ErrInvalid, count, MaxStoredBatch)
	}
	codes, numbers, err := o.draw(ctx, dst, count)
	if errors.Is(err, ErrExhausted) {
		codes, numbers, err = o.drawRestAndReuse(ctx, dst, count, value, ttl)
	}
	if err == nil && len(numbers) > 0 {
		err = callStore(ctx, func(ctx context.Context) error {
			return o.service.config.Vault.PutCodes(ctx, o.space.Name, numbers, value, ttl)
		})
	}
	if errors.Is(err, ErrExhausted) {
		return dst, o.exhausted(count)
	} else if err != nil {
		return dst, err
	}
	return codes, nil
}

// drawRestAndReuse takes the fewer than count new codes that are left, and reuses as many more as it
// needs. It returns the numbers of the new ones, which have no value yet.
func (o *OpenSpace) drawRestAndReuse(ctx context.Context, dst []byte, count int, value []byte, ttl time.Duration) (codes []byte, fresh []int64, err error) {
	_, drops := o.takeLeftover(0)
	codes = dst
	// A draw is whole or nothing, so the size doubles while they succeed, and starts over when one fails.
	for size := 1; count > 1 && len(fresh) < count; {
		var numbers []int64
		size = min(size, count-len(fresh))
		if codes, numbers, err = o.draw(ctx, codes, size); err == nil {
			fresh, size = append(fresh, numbers...), 2*size
		} else if size > 1 && errors.Is(err, ErrExhausted) {
			size = 1
		} else {
			break
		}
	}
	var reused []int64
	if err == nil || errors.Is(err, ErrExhausted) {
		reused, err = o.reuse(ctx, count-len(fresh), value, ttl)
	}
	for i := 0; i < len(reused) && err == nil; i++ {
		codes, err = o.codec.AppendCode(codes, reused[i])
	}
	if err != nil {
		o.keepLeftover(fresh, drops)
	}
	return codes, fresh, err
}

// reuse gives the value to count codes that have rested, or to none.
func (o *OpenSpace) reuse(ctx context.Context, count int, value []byte, ttl time.Duration) (kept []int64, err error) {
	for round := 0; len(kept) < count && err == nil; round++ {
		if round == maxReuseRounds {
			err = ErrExhausted
			break
		}
		err = callStore(ctx, func(ctx context.Context) error {
			if err := o.barAhead(ctx, count-len(kept)); err != nil {
				return err
			}
			numbers, err := o.service.config.Vault.ReuseCodes(ctx, o.space.Name, count-len(kept), o.space.Cooldown, value, ttl)
			if err == nil {
				numbers, err = o.dropBarred(ctx, numbers)
			}
			if err == nil {
				kept = append(kept, numbers...)
			}
			return err
		})
	}
	if errors.Is(err, ErrExhausted) && len(kept) > 0 {
		err = cmp.Or(callStore(ctx, func(ctx context.Context) error { return o.revokeAll(ctx, kept) }), err)
	}
	return kept, err
}

// barAhead ends for good the barred codes that a reuse of count would take. Once reused they are
// live, and would stay so if this process or the store failed before it had ended them again.
func (o *OpenSpace) barAhead(ctx context.Context, count int) error {
	register := o.service.config.Register
	if register == nil {
		return nil
	}
	for limit := min(count+rivalReuses, MaxStoredBatch); ; limit = MaxStoredBatch {
		next, err := register.NextToReuse(ctx, o.space.Name, o.space.Cooldown, limit)
		if err != nil || len(next) == 0 {
			return err
		}
		if kept, err := o.dropBarred(ctx, next); err != nil || len(kept) == len(next) {
			return err
		}
	}
}

// dropBarred ends those of the codes that must not be handed out, and returns the others.
func (o *OpenSpace) dropBarred(ctx context.Context, numbers []int64) ([]int64, error) {
	isBlocked := func(number int64) bool {
		_, blocked := o.Spell(number)
		return blocked
	}
	if register := o.service.config.Register; register != nil {
		return register.BarFromReuse(ctx, o.space.Name, numbers, isBlocked)
	}
	err := o.revokeAll(ctx, slices.DeleteFunc(slices.Clone(numbers), func(number int64) bool { return !isBlocked(number) }))
	return slices.DeleteFunc(numbers, isBlocked), err
}

func (o *OpenSpace) revokeAll(ctx context.Context, numbers []int64) (err error) {
	for i := 0; i < len(numbers) && err == nil; i++ {
		err = o.service.config.Vault.RevokeCode(ctx, o.space.Name, numbers[i])
	}
	return err
}
