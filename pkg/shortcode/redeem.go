package shortcode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/segment"
)

// MaxByBytes bounds what a redemption is made for.
const MaxByBytes = 255

// Redeem uses up a code of an issued or stored space, for good. It succeeds for one caller, and again
// for the same by, such as an order's ID, unless that is empty. Any other gets [ErrRedeemed].
func (o *OpenSpace) Redeem(ctx context.Context, typed, by string) (Code, error) {
	switch {
	case o.space.Kind == KindEncoded:
		return Code{}, fmt.Errorf("%w: %s is encoded, and only issued and stored codes can be redeemed", ErrWrongKind, o.space.Name)
	case o.service.config.Register == nil:
		return Code{}, errNoRegister
	case len(by) > MaxByBytes || !utf8.ValidString(by):
		return Code{}, fmt.Errorf("%w by %.40q: want at most %d bytes of UTF-8", ErrInvalid, by, MaxByBytes)
	}
	code, ended := o.lookUp(ctx, typed)
	if ended != nil && !isEnded(ended) {
		return Code{}, ended
	}
	by = strings.Clone(by)
	record, err := o.updateRecord(ctx, code, func(r Record, now time.Time) (Record, error) {
		switch {
		case !r.RedeemedAt.IsZero() && (by == "" || by != r.By):
			return r, ErrRedeemed
		case !r.RedeemedAt.IsZero():
			return r, nil // a retry succeeds even if the code has ended since
		case ended != nil:
			return r, ended
		}
		r.RedeemedAt, r.By = now, by
		return r, r.Ended(now)
	})
	if err != nil {
		return Code{}, err
	}
	code.RedeemedAt, code.By = record.RedeemedAt, record.By
	return code, nil
}

var errNoRegister = remedy.Attach(fmt.Errorf("%w: redeeming codes and choosing names need a database; start the node with one", errors.ErrUnsupported),
	remedy.GiveDatabase)

func isEnded(err error) bool { return errors.Is(err, ErrExpired) || errors.Is(err, ErrRevoked) }

// hasRecords is false for most spaces, whose look-ups then cost nothing more.
func (o *OpenSpace) hasRecords(ctx context.Context) (bool, error) {
	if o.service.config.Register == nil || o.space.Kind == KindEncoded {
		return false, nil
	}
	has, err := o.service.config.Register.InUse(ctx, o.space.Name)
	// An issued space needs no database to resolve, so in an outage it goes by what was last known.
	if err != nil && (o.space.Kind == KindStored || ctx.Err() != nil) {
		return false, fmt.Errorf("%w: %w", segment.ErrUnavailable, err)
	}
	return has, nil
}

func (o *OpenSpace) record(ctx context.Context, code Code) (r Record, now time.Time, err error) {
	if has, err := o.hasRecords(ctx); !has {
		return r, now, err
	}
	err = callStore(ctx, func(ctx context.Context) (err error) {
		r, now, err = o.service.config.Register.Record(ctx, o.space.Name, code)
		return err
	})
	return r, now, err
}

func (o *OpenSpace) updateRecord(ctx context.Context, code Code, update func(Record, time.Time) (Record, error)) (r Record, err error) {
	err = callStore(ctx, func(ctx context.Context) (err error) {
		r, err = o.service.config.Register.UpdateRecord(ctx, o.space.Name, code, update)
		return err
	})
	return r, err
}

// Tally counts the codes of a space that are in batches, redeemed or chosen. Without a Register none are.
func (s *Service) Tally(ctx context.Context, space string) (tally Tally, err error) {
	if s.config.Register == nil {
		return tally, nil
	}
	err = callStore(ctx, func(ctx context.Context) (err error) {
		tally, err = s.config.Register.Tally(ctx, space)
		return err
	})
	return tally, err
}
