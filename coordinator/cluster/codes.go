package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/cluster/internal/placement"
	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/coordinator/internal/register"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/shortcode"
)

// MaxCodes is the most that [Codes] issues in one call.
const MaxCodes = register.MaxCount

// CodesConfig sets up Codes. Its zero value is valid.
type CodesConfig struct {
	// Blocklist is the built-in one if nil.
	Blocklist *shortcode.Blocklist
	// OnProgress, unless nil, is told how many codes a step has handled. The total is 0 if it is not known.
	OnProgress func(step string, done, total int64)
	// OnNotice, unless nil, is told what the user should know of an issue.
	OnNotice func(message string)
}

// Codes issues, lists and revokes the codes of one issued or stored space in bulk, in bounded memory.
type Codes struct {
	command register.Command
	service *shortcode.Service
}

// OpenCodes returns a space's codes, which the caller must Close.
func (s *Stores) OpenCodes(ctx context.Context, space string, config CodesConfig) (_ *Codes, err error) {
	catalog, db := s.arrange(forCommand)
	c := &Codes{service: shortcode.NewService(catalog, shortcode.Config{Blocklist: config.Blocklist})}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	c.command = register.Command{Vault: db, Pin: s.databasePinner(), OnProgress: config.OnProgress, OnNotice: config.OnNotice}
	if config.OnProgress == nil {
		c.command.OnProgress = func(string, int64, int64) {}
	}
	if config.OnNotice == nil {
		c.command.OnNotice = s.config.OnNotice
	}
	if c.command.Space, err = c.service.Space(ctx, space); err != nil {
		return nil, err
	} else if c.Space().Kind == shortcode.KindEncoded {
		return nil, fmt.Errorf("%w: %s is encoded, so firn does not know which of its codes exist", shortcode.ErrWrongKind, space)
	}
	if err := s.checkDatabaseGiven(ctx); err != nil {
		return nil, err
	}
	home, err := locator(catalog)(ctx, false)
	if err != nil {
		return nil, err
	}
	c.command.Counters = register.Store{Store: home.Store, Gate: home.Gate}
	if s.database != nil {
		c.command.Database = &register.Store{Store: s.database, Gate: fence.NewOperator(s.database)}
	}
	return c, nil
}

// checkDatabaseGiven refuses a ZooKeeper without its database, in which case every code would look live.
func (s *Stores) checkDatabaseGiven(ctx context.Context) error {
	if s.zooKeeper == nil {
		return nil
	}
	homes, err := placement.FindHomes(ctx, s.zooKeeper, s.database)
	if err == nil && len(homes.Elsewhere) > 0 {
		return remedy.Attach(fmt.Errorf("%w: %s", errors.ErrUnsupported, homes.Elsewhere[0]), remedy.GiveDatabase)
	}
	return err
}

// Close leaves the stores open.
func (c *Codes) Close() { c.service.Close() }

// Space returns the space's definition, without its key.
func (c *Codes) Space() shortcode.Space { return c.command.Space.Space() }

// Parse is [shortcode.OpenSpace.Parse].
func (c *Codes) Parse(typed string) (shortcode.Code, error) { return c.command.Space.Parse(typed) }

// CodeOrder says what to issue.
type CodeOrder struct {
	Count int64
	// Batch may be empty. One that exists is added to. Batches need the counters to be in a database.
	Batch string
	// Value and TTL are for a stored space.
	Value []byte
	TTL   time.Duration
}

// Issue gives each new code to use, once it is live and a running node has noted it. Whenever it
// stops, every code that it has made is in the batch.
func (c *Codes) Issue(ctx context.Context, order CodeOrder, use func(code string) error) error {
	return explainFence(c.command.Issue(ctx, register.Order(order), use))
}

// ListedCode is a code with its state.
type ListedCode struct {
	shortcode.Code
	// Ended is nil, [shortcode.ErrExpired] or [shortcode.ErrRevoked]. It is nil for a code that is redeemed.
	Ended error
	Batch string
}

// Each visits the codes of a batch, or for "" of the whole space. In an issued space those are all
// that resolve, also the ones that nobody was given, and it waits as Issue does for a node to note
// the batches. On Redis, a stored space in use may give one twice.
func (c *Codes) Each(ctx context.Context, batch string, visit func(ListedCode) error) error {
	return explainFence(c.command.Each(ctx, batch, func(code register.Listed) error { return visit(ListedCode(code)) }))
}

// Batch counts the codes of one.
type Batch struct {
	Name             string
	Issued, Redeemed int64
}

// Batches returns them in order of name.
func (c *Codes) Batches(ctx context.Context) (batches []Batch, _ error) {
	found, err := c.command.Batches(ctx)
	for _, batch := range found {
		batches = append(batches, Batch(batch))
	}
	return batches, explainFence(err)
}

// Revocation counts what became of some codes.
type Revocation struct {
	// Revoked includes those that were revoked before. Redeemed ones are left as they are.
	Revoked, Redeemed, Unknown int64
	// FirstUnknown are some of those that were never issued.
	FirstUnknown []string
}

// RevokeBatch ends for good every code of a batch that is not redeemed. It may be repeated.
func (c *Codes) RevokeBatch(ctx context.Context, batch string) (Revocation, error) {
	outcome, err := c.command.RevokeBatch(ctx, batch)
	return Revocation(outcome), explainFence(err)
}

// Revoke is RevokeBatch for the numbers and chosen names that Parse has given.
func (c *Codes) Revoke(ctx context.Context, numbers []int64, names []string) (Revocation, error) {
	outcome, err := c.command.Revoke(ctx, numbers, names)
	return Revocation(outcome), explainFence(err)
}

// Tally counts the codes of a space that are in batches, redeemed or chosen. Without a database none are.
func (s *Stores) Tally(ctx context.Context, space string) (shortcode.Tally, error) {
	if s.database == nil {
		return shortcode.Tally{}, nil
	}
	tally, err := register.Store{Store: s.database, Gate: fence.NewOperator(s.database)}.Tally(ctx, space)
	return tally, explainFence(err)
}

// databasePinner returns a function that makes the database the cluster's, and asks ZooKeeper only until it has.
func (s *Stores) databasePinner() func(context.Context) error {
	var pinned atomic.Bool
	return func(ctx context.Context) error {
		if s.zooKeeper == nil || pinned.Load() {
			return nil
		}
		err := placement.PinDatabase(ctx, s.zooKeeper, s.database)
		pinned.Store(err == nil)
		return err
	}
}

// witnessCodes notes, at each heartbeat, what commands have reserved in code spaces.
func (n *Node) witnessCodes(ctx context.Context, heartbeat time.Duration, log zerolog.Logger) {
	log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	noteSpace := func(ctx context.Context, name string) error {
		_, err := n.Codes.Space(ctx, name)
		return err
	}
	for sleep(ctx, heartbeat) {
		for i, opened := range n.stores {
			bounded, cancel := context.WithTimeout(ctx, restoreTimeout)
			// The watch reports a store that fails, and a command that goes unanswered says so itself.
			if err := register.Witness(bounded, opened, n.watches[i], noteSpace); errors.Is(err, base.ErrIncompatible) {
				log.Warn().Err(err).Msg("cannot note the codes that a command has issued")
			}
			cancel()
		}
	}
}
