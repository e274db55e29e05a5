package admit

import (
	"context"
	"errors"
	"time"
)

// turnTimeout bounds an attempt's wait for the same caller's earlier ones.
const turnTimeout = 2 * time.Second

// ErrNoTurn is the error of an attempt that waited too long for the caller's earlier ones.
var ErrNoTurn = errors.New("the caller's earlier attempts have not ended")

// Attempt runs try, and spends from the caller's allowance only if try reports a failure. It is for
// slowing down guesses. An attempt starts only if the allowance would cover its failure and that of
// all the caller's running attempts, so guessing in parallel gains nothing. Until then it waits, so
// a busy caller that guesses right is not refused. If try does not run, the error says why.
func (r *Rate) Attempt(ctx context.Context, who Caller, try func() (failed bool)) error {
	r.mu.Lock()
	b := r.bucketOf(who)
	b.attempts++
	r.mu.Unlock()

	var started, failed bool
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if started {
			b.running--
		}
		if failed {
			b.Reserve()
		}
		b.wakeOne()
		if b.attempts--; b.attempts == 0 && b.Tokens() >= float64(r.burst) {
			delete(r.buckets, who)
		}
	}()
	for timeout := time.After(turnTimeout); ; {
		var err error
		if started, err = r.start(b); started {
			failed = try()
		}
		if started || err != nil {
			return err
		}
		select {
		case <-b.turn:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return ErrNoTurn
		}
	}
}

func (r *Rate) start(b *bucket) (started bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := int(b.Tokens())
	switch {
	case left < 1:
		return false, b.overRate()
	case left <= b.running:
		return false, nil
	}
	if b.running++; left > b.running {
		b.wakeOne()
	}
	return true, nil
}

func (b *bucket) wakeOne() {
	select {
	case b.turn <- struct{}{}:
	default:
	}
}
