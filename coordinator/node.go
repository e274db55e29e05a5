package coordinator

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/snowflake"
)

// closeTimeout bounds the release of the workers at Close.
const closeTimeout = 1500 * time.Millisecond

// Node issues IDs on workers that it leases from a Store. It is safe for concurrent use.
type Node struct {
	config Config
	environment
	log       zerolog.Logger
	generator *snowflake.Generator

	wakeup  chan struct{}
	failed  chan error
	onClose func() error

	// mu is never held across a call to the store, and is taken before the generator's lock.
	mu sync.Mutex
	// held changes its members on the heartbeat's goroutine only. Requests change their states.
	held []*holding
	membership
	halted         *UnavailableError // why the node will not issue again, unless its lost cluster comes back
	storeClock     storeClock
	contact        contact
	pool           poolState
	rollbacks      rollbacks
	youth          youth
	lending        lending
	collisions     []Collision // the latest
	collisionCount int64
	// journalBroken is set while the journal cannot be written, so as to log that once.
	journalBroken bool
}

// environment is everything outside the process that the protocol touches.
type environment struct {
	store    Store
	clock    snowflake.Clock
	journal  journalStorage // nil without one
	watch    *fence.Watch   // nil if the store can keep no fence
	newToken func() string
	// storeMeter is fed by the store, if that is a timedStore.
	storeMeter *storeMeter
}

// Start returns a node that claims its workers in the background, and keeps them until Close.
// It does not wait for the store: see [Node.WaitReady] and [Node.Failed].
//
// On firn's own stores the node rides out a failover or a restore that loses writes. On any other it
// stops with [CodeClusterLost] once it notices. Package cluster gives counters, codes and keys the
// same protection.
func Start(store Store, config Config) (*Node, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if err := config.Layout.CheckTime(time.Now()); err != nil {
		return nil, remedy.Attach(errors.New(explain(err).Message), remedy.ChangeEpoch)
	}
	if _, numbered := store.(NumberedStore); config.WorkerID != nil && !numbered {
		return nil, fmt.Errorf("Config.WorkerID needs the embedded store: %s numbers its workers itself", store.Address())
	}
	timed := timedStore{store, new(storeMeter)}
	env := environment{store: timed, storeMeter: timed.meter, clock: snowflake.SystemClock{}, newToken: randomToken}
	var err error
	if env.watch, err = watchOf(store, config); err != nil {
		return nil, err
	}
	closeJournal := func() {}
	if config.DataDir != "" {
		if file, err := openJournalFile(config.DataDir, config.Name); err == nil {
			env.journal, closeJournal = file, file.close
		} else {
			config.Log.Warn().Err(remedy.Attach(err, remedy.CheckDataDir)).Msg("running without a journal, so a restart after a crash will need the store; check the data folder")
		}
	}
	n, err := newNode(config, env)
	if err != nil {
		closeJournal()
		if env.watch != nil {
			_ = env.watch.Leave(context.Background()) // it has not reached the store, and only closes its note
		}
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.keepLeases(ctx) })
	n.onClose = sync.OnceValue(func() error {
		defer closeJournal()
		cancel()
		running.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		return n.shutDown(ctx)
	})
	return n, nil
}

func newNode(config Config, env environment) (*Node, error) {
	n := &Node{
		config:      config,
		environment: env,
		log:         config.Log,
		wakeup:      make(chan struct{}, 1),
		failed:      make(chan error, 1),
		contact:     contact{startedAt: env.clock.Elapsed()},
		pool:        poolState{stale: true},
		lending:     lending{turn: make(chan struct{}, 1)},
	}
	var err error
	n.generator, err = snowflake.NewGenerator(snowflake.Config{
		Layout: config.Layout, Datacenter: config.Datacenter, Clock: env.clock, OnStall: n.resolveStall,
	})
	if err != nil {
		return nil, err
	}
	if n.watch != nil {
		n.watch.Attach(leases{n}, n.nudge)
	}
	return n, n.resume()
}

func (n *Node) keepLeases(ctx context.Context) {
	for {
		pause, goOn := n.heartbeat(ctx)
		if !goOn {
			return
		}
		select {
		case <-time.After(pause):
		case <-n.wakeup:
		case <-ctx.Done():
			return
		}
	}
}

// wake asks for a whole heartbeat now. It needs n.mu.
func (n *Node) wake() {
	n.contact.roundDueAt = 0
	n.nudge()
}

// nudge ends the pause between two heartbeats.
func (n *Node) nudge() {
	select {
	case n.wakeup <- struct{}{}:
	default:
	}
}

// Next returns one ID. It does not touch the store, and waits [snowflake.MaxWait] at most.
// An error is an [*UnavailableError].
func (n *Node) Next() (snowflake.ID, error) {
	id, err := n.generator.Next()
	if err != nil {
		return 0, explain(err)
	}
	return id, nil
}

// Fill sets every element of ids to a new ID, in rising order, or sets none and fails as Next does.
func (n *Node) Fill(ids []snowflake.ID) error {
	if err := n.generator.Fill(ids); err != nil {
		return explain(err)
	}
	return nil
}

// AppendRuns is Fill for callers that can work with runs of IDs, which is far cheaper.
func (n *Node) AppendRuns(dst []snowflake.Run, count int) ([]snowflake.Run, error) {
	runs, err := n.generator.AppendRuns(dst, count)
	if err != nil {
		return runs, explain(err)
	}
	return runs, nil
}

// Layout returns the layout of the node's IDs.
func (n *Node) Layout() snowflake.Layout { return n.config.Layout }

// Ready returns nil if the node can issue, and otherwise an [*UnavailableError]. It does not wait,
// and uses no ID up.
func (n *Node) Ready() error {
	if refusal := n.refusal(); refusal != nil {
		return refusal
	}
	return nil
}

// WaitReady returns nil once the node can issue. It returns the reason why not when the context
// ends, or as soon as it is clear that the node will not without help.
func (n *Node) WaitReady(ctx context.Context) error {
	poll := time.NewTicker(heartbeatPoll)
	defer poll.Stop()
	for {
		err := n.Ready()
		if err == nil || n.isHalted() {
			return err
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// Failed delivers one error, which wraps [ErrIncompatible], if the node's config can never work
// with the store.
func (n *Node) Failed() <-chan error { return n.failed }

// Close stops issuing and releases the workers, within two seconds. If that fails they stay
// reserved, for a restart to resume or until their leases end. It does not close the store, and
// may be called again.
func (n *Node) Close() error { return n.onClose() }

func (n *Node) isHalted() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.halted != nil
}

// halt stops issuing. It needs n.mu.
func (n *Node) halt(reason *UnavailableError) {
	n.halted = reason
	for _, h := range n.held {
		n.revoke(h)
	}
}

func randomToken() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return hex.EncodeToString(random[:])
}
