package base

import (
	"context"
	"errors"
	"time"
)

// scanTimeout bounds the wait for the next row. A scan may first pass over many that have expired.
const scanTimeout = 2 * time.Minute

var errScanStalled = errors.New("the store has sent nothing for two minutes")

// Scan bounds the store's silences in a listing of any length. The time that visit takes does not count.
func Scan[T any](ctx context.Context, each func(context.Context, func(T) error) error, visit func(T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(scanTimeout, func() { cancel(errScanStalled) })
	defer silence.Stop()
	err := each(ctx, func(item T) error {
		silence.Stop()
		defer silence.Reset(scanTimeout)
		return visit(item)
	})
	if err != nil && errors.Is(context.Cause(ctx), errScanStalled) {
		return errScanStalled
	}
	return err
}
