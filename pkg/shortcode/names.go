package shortcode

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// NoNumber is the Number of a chosen name.
const NoNumber = -1

// validChoice ends in no punctuation, as a link loses that.
var validChoice = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?$`)

// chosenName refuses "encode", which is a step in the path of a route.
func chosenName(typed string) (Code, bool) {
	if !validChoice.MatchString(typed) || strings.EqualFold(typed, "encode") {
		return Code{}, false
	}
	return Code{Text: strings.Clone(strings.ToLower(typed)), Number: NoNumber}, true
}

// Choose gives a value to a name in a stored space, which then works as a code does, in any case.
// It returns [ErrNameTaken] if the space could issue the name, or if that is live, redeemed or resting.
func (o *OpenSpace) Choose(ctx context.Context, name string, value []byte, ttl time.Duration) (Code, error) {
	code, valid := chosenName(name)
	_, notACode := o.codec.Decode(name)
	switch err := cmp.Or(o.need(KindStored), CheckValue(value, ttl)); {
	case err != nil:
		return Code{}, err
	case o.service.config.Register == nil:
		return Code{}, errNoRegister
	case !valid:
		return Code{}, fmt.Errorf("%w name %.40q: want 1 to 64 ASCII letters and digits, with - or _ only between them, and not \"encode\"", ErrInvalid, name)
	case notACode == nil:
		return Code{}, fmt.Errorf("%w: space %s could issue %s as a code; choose a name of another length", ErrNameTaken, o.space.Name, code.Text)
	}
	code.Value = bytes.Clone(value)
	_, err := o.updateRecord(ctx, code, func(r Record, now time.Time) (Record, error) {
		if r.Chosen && (r.Ended(now) == nil || !r.RedeemedAt.IsZero() || now.Sub(r.EndsAt) < o.space.Cooldown) {
			return r, fmt.Errorf("%w: %s is in use, was redeemed, or rests after its end; choose another", ErrNameTaken, code.Text)
		}
		if r = (Record{Chosen: true, Value: code.Value}); ttl != 0 {
			r.EndsAt = now.Add(ttl)
		}
		return r, nil
	})
	if err != nil {
		return Code{}, err
	}
	return code, nil
}

// lookUpName takes a text that is no code. Unless the space has names, it is more likely a slip than a name.
func (o *OpenSpace) lookUpName(ctx context.Context, typed string, code Code) (Code, error) {
	r, now, err := o.record(ctx, code)
	if err != nil {
		return Code{}, err
	}
	if r.Chosen {
		if err = r.Ended(now); err == nil {
			code.Value = r.Value
		}
		return code, err
	}
	var tally Tally
	has, err := o.hasRecords(ctx)
	if has {
		tally, err = o.service.Tally(ctx, o.space.Name)
	}
	if err != nil || tally.Chosen > 0 {
		return Code{}, cmp.Or(err, ErrUnknownCode)
	}
	_, err = o.codec.Decode(typed)
	return Code{}, err
}
