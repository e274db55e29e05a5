package once

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"
)

const (
	callTimeout = 2 * time.Second
	// minTokenBytes is too many for two random tokens to be the same.
	minTokenBytes = 16

	sweepInterval  = time.Minute
	sweepBatchRows = 500
	// sweepPause follows a full batch, so that a backlog leaves the store time for claims.
	sweepPause = 20 * time.Millisecond
)

// ErrUnavailable is wrapped, beside its cause, by every failure of a [Keeper]'s ledger. A write may
// or may not have happened.
var ErrUnavailable = errors.New("the ledger is unavailable")

// State is what a claim found.
type State int

// The states of an [Outcome]. The zero State comes only with an error.
const (
	Claimed  State = iota + 1 // the caller holds the key, and is to finish or abandon it
	Held                      // someone else holds it
	Finished                  // the operation is done
)

// String returns "claimed", "held", "finished" or "unknown".
func (s State) String() string {
	switch s {
	case Claimed:
		return "claimed"
	case Held:
		return "held"
	case Finished:
		return "finished"
	default:
		return "unknown"
	}
}

// Outcome is the answer to a claim.
type Outcome struct {
	State State
	Token string // only if Claimed
	// Fingerprint is that of the claim that holds or finished the key. If it is not the caller's,
	// the key was used for another request.
	Fingerprint string
	Result      []byte        // only if Finished
	HoldLeft    time.Duration // unless Finished
}

// KeeperConfig configures a [Keeper]. The zero value is valid.
type KeeperConfig struct {
	// Retention is how long a finished key is remembered, up to [MaxRetention]. 0 means
	// [DefaultRetention].
	Retention time.Duration
	// OnSweepError, if set, is told of each failed clean-up. It must not block or call Close.
	OnSweepError func(error)
}

// Keeper claims and finishes keys in a [Ledger]. It checks its input, gives the ledger two seconds
// for each call, and from its first claim on deletes expired entries in the background. It is safe
// for concurrent use.
type Keeper struct {
	ledger Ledger
	config KeeperConfig

	startSweeping sync.Once
	stopSweeping  func() // nil unless started; read only after startSweeping
}

// NewKeeper returns a keeper of the ledger, without calling it.
func NewKeeper(ledger Ledger, config KeeperConfig) (*Keeper, error) {
	if ledger == nil {
		return nil, fmt.Errorf("%w ledger: it is nil", ErrInvalid)
	}
	if config.Retention == 0 {
		config.Retention = DefaultRetention
	}
	if config.Retention < time.Millisecond || config.Retention > MaxRetention {
		return nil, fmt.Errorf("%w retention %v: want 1ms to %v", ErrInvalid, config.Retention, MaxRetention)
	}
	return &Keeper{ledger: ledger, config: config}, nil
}

// Close ends the sweeping and waits for it. It leaves the ledger open, and may be repeated.
func (k *Keeper) Close() {
	k.startSweeping.Do(func() {})
	if k.stopSweeping != nil {
		k.stopSweeping()
	}
}

var validWord = regexp.MustCompile(`^[A-Za-z0-9]{0,64}$`)

// Claim takes the key for the length of hold, 1 ms to [MaxHold], unless it is held or finished. The
// fingerprint sums up the request in up to 64 ASCII letters and digits, and may be empty.
//
// After [ErrUnavailable] the key may be held, with a token that nobody has, until the hold lapses.
func (k *Keeper) Claim(ctx context.Context, key Key, fingerprint string, hold time.Duration) (Outcome, error) {
	return k.ClaimWithToken(ctx, key, rand.Text(), fingerprint, hold)
}

// ClaimWithToken is Claim with a token that the caller has drawn at random: 16 to 64 ASCII letters and
// digits. After [ErrUnavailable] it may be repeated, on any keeper of the ledger: a key that is held
// with the token counts as claimed. So two callers must never share a token.
func (k *Keeper) ClaimWithToken(ctx context.Context, key Key, token, fingerprint string, hold time.Duration) (Outcome, error) {
	if err := key.Validate(); err != nil {
		return Outcome{}, err
	}
	if len(token) < minTokenBytes || !validWord.MatchString(token) {
		return Outcome{}, fmt.Errorf("%w token: want %d to 64 random ASCII letters and digits", ErrInvalid, minTokenBytes)
	}
	if !validWord.MatchString(fingerprint) {
		return Outcome{}, fmt.Errorf("%w fingerprint %.40q: want up to 64 ASCII letters and digits", ErrInvalid, fingerprint)
	}
	if hold < time.Millisecond || hold > MaxHold {
		return Outcome{}, fmt.Errorf("%w hold %v: want 1ms to %v", ErrInvalid, hold, MaxHold)
	}
	k.startSweeping.Do(k.startSweeper)

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	claim := Claim{Token: token, Fingerprint: fingerprint, Hold: hold, Retention: k.config.Retention}
	entry, err := k.ledger.Claim(ctx, key, claim)
	switch {
	case err != nil:
		return Outcome{}, ledgerError(err)
	case entry.Finished:
		return Outcome{State: Finished, Fingerprint: entry.Fingerprint, Result: entry.Result}, nil
	case entry.Token == claim.Token:
		return Outcome{State: Claimed, Token: claim.Token, Fingerprint: fingerprint, HoldLeft: entry.HoldLeft}, nil
	default:
		return Outcome{State: Held, Fingerprint: entry.Fingerprint, HoldLeft: entry.HoldLeft}, nil
	}
}

// Finish records the result, of up to [MaxResultBytes], for later claims to replay. It may be
// repeated, and keeps the first result. It returns [ErrStaleToken] if another claim took over.
func (k *Keeper) Finish(ctx context.Context, key Key, token string, result []byte) error {
	if err := validateHolder(key, token); err != nil {
		return err
	}
	if len(result) > MaxResultBytes {
		return fmt.Errorf("%w result of %d bytes: want at most %d", ErrInvalid, len(result), MaxResultBytes)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return ledgerError(k.ledger.Finish(ctx, key, token, result, k.config.Retention))
}

// Abandon frees the key for the next claim. It returns [ErrStaleToken] unless the key is held with
// the token and not finished.
func (k *Keeper) Abandon(ctx context.Context, key Key, token string) error {
	if err := validateHolder(key, token); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return ledgerError(k.ledger.Abandon(ctx, key, token))
}

func validateHolder(key Key, token string) error {
	if err := key.Validate(); err != nil {
		return err
	}
	if token == "" || !validWord.MatchString(token) {
		return fmt.Errorf("%w token: want the one that the claim returned, 1 to 64 ASCII letters and digits", ErrInvalid)
	}
	return nil
}

func ledgerError(err error) error {
	if err == nil || errors.Is(err, ErrStaleToken) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func (k *Keeper) startSweeper() {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for pause := sweepInterval; ; pause = k.sweepBatch(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	})
	k.stopSweeping = func() {
		cancel()
		sweeper.Wait()
	}
}

// sweepBatch returns how long to pause before the next one.
func (k *Keeper) sweepBatch(ctx context.Context) time.Duration {
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	deleted, err := k.ledger.Sweep(callCtx, sweepBatchRows)
	if err != nil && ctx.Err() == nil && k.config.OnSweepError != nil {
		k.config.OnSweepError(ledgerError(err))
	}
	if err == nil && deleted >= sweepBatchRows {
		return sweepPause
	}
	return sweepInterval
}
