package once

import (
	"context"
	"strconv"
)

// History is a durable record of finished keys: a [Ledger] or a [Table].
type History interface {
	IsFinished(ctx context.Context, key Key) (bool, error)
	EachFinished(ctx context.Context, scope string, visit func(name string) error) error
}

// IDKey returns the key of the operation with a numeric ID: its name is the ID in decimal.
func IDKey(scope string, id int64) Key {
	return Key{Scope: scope, Name: strconv.FormatInt(id, 10)}
}

// IDHistory reads one scope of a [History] by numeric ID, as a [Window] needs it.
type IDHistory struct {
	History History
	Scope   string
}

// IsFinished reports whether the ID's key is finished. It suits [WindowConfig.Fallback].
func (h IDHistory) IsFinished(ctx context.Context, id int64) (bool, error) {
	key := IDKey(h.Scope, id)
	if err := key.Validate(); err != nil {
		return false, err
	}
	return h.History.IsFinished(ctx, key)
}

// EachFinished calls visit with every finished ID. It suits [Window.Warm]. It skips the names that
// [IDKey] does not make: "007" is another key than "7".
func (h IDHistory) EachFinished(ctx context.Context, visit func(id int64) error) error {
	if err := validateScope(h.Scope); err != nil {
		return err
	}
	return h.History.EachFinished(ctx, h.Scope, func(name string) error {
		if id, err := strconv.ParseInt(name, 10, 64); err == nil && IDKey(h.Scope, id).Name == name {
			return visit(id)
		}
		return nil
	})
}
