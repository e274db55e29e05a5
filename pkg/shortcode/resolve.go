package shortcode

import (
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
	Number int64
	Value  []byte // in a stored space
}

// Resolve looks up a code as a person typed it. In an issued space it knows only whether the number
// was reserved, not whether it was handed out. In an encoded space every well-formed code resolves.
func (o *OpenSpace) Resolve(ctx context.Context, typed string) (Code, error) {
	code, err := o.decode(typed)
	switch {
	case err != nil:
	case o.space.Kind == KindIssued:
		err = o.checkReserved(ctx, code.Number)
	case o.space.Kind == KindStored:
		err = o.callVault(ctx, func(ctx context.Context, vault Vault) (err error) {
			code.Value, err = vault.CodeValue(ctx, o.space.Name, code.Number)
			return err
		})
	}
	if err != nil {
		return Code{}, err
	}
	return code, nil
}

// Revoke ends a code of a stored space, on every node at once. It may be repeated.
func (o *OpenSpace) Revoke(ctx context.Context, typed string) error {
	code, err := o.decode(typed)
	if err != nil {
		return err
	}
	return o.callVault(ctx, func(ctx context.Context, vault Vault) error {
		return vault.RevokeCode(ctx, o.space.Name, code.Number)
	})
}

func (o *OpenSpace) decode(typed string) (code Code, err error) {
	if code.Number, err = o.codec.Decode(typed); err == nil {
		code.Text, err = o.codec.Encode(code.Number)
	}
	return code, err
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
