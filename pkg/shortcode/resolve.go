package shortcode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firn-id/firn/pkg/segment"
)

// readInterval spaces out the reads of a counter, which compete with issuing for its row.
const readInterval = 20 * time.Millisecond

// Code is what a typed code stands for.
type Code struct {
	Text   string // as it was issued
	Number int64  // or NoNumber
	Value  []byte // in a stored space
	// RedeemedAt is zero until the code is redeemed. By says for what.
	RedeemedAt time.Time
	By         string
}

// Parse returns the Text and the Number of a code as a person typed it, and calls no store. In a
// stored space, what is no code may be a chosen name.
func (o *OpenSpace) Parse(typed string) (code Code, err error) {
	if code.Number, err = o.codec.Decode(typed); err == nil {
		code.Text, err = o.codec.Encode(code.Number)
	} else if name, valid := chosenName(typed); valid && o.space.Kind == KindStored {
		return name, nil
	}
	return code, err
}

// Resolve looks up a code as a person typed it. In an issued space it knows only whether the number
// was reserved, not whether it was handed out. In an encoded space every well-formed code resolves.
// A code that was redeemed resolves for good, though it loses its value when it ends.
func (o *OpenSpace) Resolve(ctx context.Context, typed string) (Code, error) {
	code, ended := o.lookUp(ctx, typed)
	if ended != nil && !isEnded(ended) {
		return Code{}, ended
	}
	record, now, err := o.record(ctx, code)
	if err == nil && record.RedeemedAt.IsZero() {
		err = cmp.Or(ended, record.Ended(now))
	}
	if err != nil {
		return Code{}, err
	}
	code.RedeemedAt, code.By = record.RedeemedAt, record.By
	return code, nil
}

// Value returns that of a live stored code, whether or not it is redeemed.
func (o *OpenSpace) Value(ctx context.Context, typed string) ([]byte, error) {
	if err := o.need(KindStored); err != nil {
		return nil, err
	}
	code, err := o.lookUp(ctx, typed)
	return code.Value, err
}

// lookUp leaves out what the record of a numbered code says. It also returns a code that has ended.
func (o *OpenSpace) lookUp(ctx context.Context, typed string) (Code, error) {
	code, err := o.Parse(typed)
	switch {
	case err != nil:
	case code.Number == NoNumber:
		return o.lookUpName(ctx, typed, code)
	case o.space.Kind == KindIssued:
		err = o.checkReserved(ctx, code.Number)
	case o.space.Kind == KindStored:
		err = o.callVault(ctx, func(ctx context.Context, vault Vault) (err error) {
			code.Value, err = vault.CodeValue(ctx, o.space.Name, code.Number)
			return err
		})
	}
	return code, err
}

// IsGuess reports whether a code of an issued space lies beyond those that this process knows to be
// reserved. Only its look-up reads the counter, so that look-up's failure gives it away as likely wrong.
func (o *OpenSpace) IsGuess(typed string) bool {
	number, err := o.codec.Decode(typed)
	return err == nil && o.space.Kind == KindIssued && number >= o.reserved.Load()
}

// Revoke ends a code or a name of a stored space, on every node at once. It may be repeated.
func (o *OpenSpace) Revoke(ctx context.Context, typed string) error {
	code, err := o.Parse(typed)
	if err != nil {
		return err
	} else if code.Number != NoNumber {
		return o.callVault(ctx, func(ctx context.Context, vault Vault) error {
			return vault.RevokeCode(ctx, o.space.Name, code.Number)
		})
	}
	if _, err := o.lookUpName(ctx, typed, code); err != nil && !isEnded(err) {
		return err
	}
	_, err = o.updateRecord(ctx, code, func(r Record, now time.Time) (Record, error) {
		if !r.Chosen {
			return r, ErrUnknownCode
		}
		return r.Revoke(now), nil
	})
	return err
}

func (o *OpenSpace) callVault(ctx context.Context, call func(context.Context, Vault) error) error {
	if err := o.need(KindStored); err != nil {
		return err
	}
	return callStore(ctx, func(ctx context.Context) error { return call(ctx, o.service.config.Vault) })
}

// checkReserved reads the counter only for a number past what is known, and one read at a time, so
// that guessing cannot flood the store.
func (o *OpenSpace) checkReserved(ctx context.Context, number int64) error {
	if number < o.reserved.Load() {
		return nil
	}
	begunBefore := o.readsBegun.Load()
	err := callStore(ctx, func(ctx context.Context) error {
		select {
		case o.reading <- struct{}{}:
			defer func() { <-o.reading }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if o.lastRead > begunBefore {
			return nil
		}
		time.Sleep(readInterval - time.Since(o.lastReadAt))
		o.lastReadAt = time.Now()
		read := o.readsBegun.Add(1)
		tag, err := segment.Read(ctx, o.service.catalog, CounterPrefix+o.space.Name)
		if errors.Is(err, segment.ErrUnknownTag) {
			return fmt.Errorf("the counter of code space %s is gone; restore it from a backup", o.space.Name)
		} else if err == nil {
			o.lastRead = read
			o.noteReserved(tag.Next)
		}
		return err
	})
	if err == nil && number >= o.reserved.Load() {
		return ErrUnknownCode
	}
	return err
}

func (o *OpenSpace) noteReserved(next int64) {
	for known := o.reserved.Load(); next > known && !o.reserved.CompareAndSwap(known, next); {
		known = o.reserved.Load()
	}
}
