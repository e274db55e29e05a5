package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/firn-id/firn/coordinator/internal/fence"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/snowflake"
)

// Policy says what a node does about a clock rollback that is too long to wait out.
type Policy string

// The rollback policies. None of them can repeat an ID.
const (
	// PolicySpare switches to a spare worker. Service goes on, and the order of IDs breaks once.
	PolicySpare Policy = "spare"
	// PolicyContinue goes on from the last time used. IDs carry a time that is ahead of the clock.
	PolicyContinue Policy = "continue"
	// PolicyReject refuses to issue until the clock has caught up.
	PolicyReject Policy = "reject"
)

const (
	maxNameBytes    = 200
	maxWorkersHeld  = 256
	maxRollbackWait = 4 * time.Second // with a tick on top, still within snowflake.MaxWait
	maxGrace        = 24 * time.Hour
	maxSpan         = 365 * 24 * time.Hour
)

// Config sets up a Node. Start from [DefaultConfig]. Errors name each field as its `firn serve` flag.
type Config struct {
	// Name labels the node's records and its journal. Uniqueness does not depend on it, but a
	// node gets its old workers back by it.
	Name string
	// IP and Port are written to the records, for operators to read.
	IP, Port string

	Layout     snowflake.Layout
	Datacenter int64
	// EpochChosen lets a cluster be founded beside Leaf's records with a layout other than Leaf's.
	EpochChosen bool

	// Workers is how many workers to issue from, and Spares how many more to hold for a rollback.
	Workers, Spares int
	// WorkerID, unless nil, is the only worker to claim. It needs a NumberedStore, one worker, no
	// spares and a policy other than PolicySpare.
	WorkerID *int64

	// Lease is how far ahead workers are reserved, and so how long a store outage may last.
	Lease     time.Duration
	Heartbeat time.Duration
	// RollbackWait is the longest rollback that is waited out. OnRollback applies beyond it.
	RollbackWait time.Duration
	OnRollback   Policy
	// MaxClockAhead is how far the clock may be ahead of the store's before the node stops issuing.
	MaxClockAhead time.Duration

	// FailoverGrace is how long a store that may have lost writes grants nothing, so that the nodes
	// it has forgotten can reach it. 0 means 15 s.
	FailoverGrace time.Duration

	// DataDir holds the journal, which lets a killed process resume at once, and the note, from which
	// a restart signs a fence. Empty means neither.
	DataDir string
	// ForgetCluster is the ID of a cluster that is gone, whose journal may be discarded. That journal
	// is resumed only if the store shows that the cluster is still there.
	ForgetCluster string

	Log zerolog.Logger
}

// DefaultConfig returns the defaults of `firn serve`, with the host's name, no journal and no log.
func DefaultConfig() Config {
	host, _ := os.Hostname()
	return Config{
		Name:          cmp.Or(host, "localhost"),
		Layout:        snowflake.DefaultLayout(),
		Workers:       1,
		Spares:        1,
		Lease:         time.Hour,
		Heartbeat:     3 * time.Second,
		RollbackWait:  5 * time.Millisecond,
		OnRollback:    PolicySpare,
		MaxClockAhead: 10 * time.Minute,
		FailoverGrace: fence.DefaultGrace,
		Log:           zerolog.Nop(),
	}
}

// Validate returns the first thing that is wrong with the config, with its fix.
func (c Config) Validate() error {
	if c.Layout == (snowflake.Layout{}) {
		return errors.New("the config has no layout: start from DefaultConfig")
	}
	return remedy.Attach(cmp.Or(c.validateName(), c.validateWorkers(), c.validateTimes()), remedy.FixConfig)
}

func (c Config) validateName() error {
	if c.Name == "" || len(c.Name) > maxNameBytes || !utf8.ValidString(c.Name) {
		return fmt.Errorf("Config.Name %.40q: want 1 to %d bytes of UTF-8", c.Name, maxNameBytes)
	}
	return nil
}

func (c Config) validateWorkers() error {
	pool := c.Layout.Workers()
	most := int(min(pool, maxWorkersHeld))
	switch {
	case pool == 1:
		return fmt.Errorf("Config.Layout %s has no worker field to keep nodes apart, so it is for decoding only", c.Layout)
	case c.Datacenter != 0 && c.Layout.Datacenters() == 1:
		return fmt.Errorf("Config.Datacenter %d: layout %s has no such field; use one that has, such as classic", c.Datacenter, c.Layout)
	case c.Datacenter < 0 || c.Datacenter >= c.Layout.Datacenters():
		return fmt.Errorf("Config.Datacenter %d: want 0 to %d", c.Datacenter, c.Layout.Datacenters()-1)
	case c.Workers < 1 || c.Workers > most:
		return fmt.Errorf("Config.Workers %d: want 1 to %d", c.Workers, most)
	case c.Spares < 0 || c.Spares > most:
		return fmt.Errorf("Config.Spares %d: want 0 to %d", c.Spares, most)
	case c.Workers > 1 && !c.Layout.SortsByWorker():
		return fmt.Errorf("Config.Workers %d: IDs would not rise, as layout %s has the sequence above the worker; use 1", c.Workers, c.Layout)
	case c.OnRollback != PolicySpare && c.OnRollback != PolicyContinue && c.OnRollback != PolicyReject:
		return fmt.Errorf("Config.OnRollback %.40q: want spare, continue or reject", c.OnRollback)
	case c.WorkerID == nil:
		return nil
	case *c.WorkerID < 0 || *c.WorkerID >= pool:
		return fmt.Errorf("Config.WorkerID %d: want 0 to %d", *c.WorkerID, pool-1)
	case c.Workers != 1 || c.Spares != 0 || c.OnRollback == PolicySpare:
		return errors.New("Config.WorkerID holds that one worker only: use Config.Workers 1, Config.Spares 0 and Config.OnRollback continue or reject")
	}
	return nil
}

func (c Config) validateTimes() error {
	shortestLease := 3 * c.Layout.Unit()
	switch {
	case c.Lease < shortestLease || c.Lease > maxSpan:
		return fmt.Errorf("Config.Lease %s: want from %s (three ticks) to a year", c.Lease, shortestLease)
	case c.Heartbeat < time.Millisecond || c.Heartbeat > c.Lease/3:
		return fmt.Errorf("Config.Heartbeat %s: want from 1ms to a third of Config.Lease, which is %s", c.Heartbeat, c.Lease)
	case c.RollbackWait < 0 || c.RollbackWait > maxRollbackWait:
		return fmt.Errorf("Config.RollbackWait %s: want 0 to %s", c.RollbackWait, maxRollbackWait)
	case c.MaxClockAhead < time.Second || c.MaxClockAhead > maxSpan:
		return fmt.Errorf("Config.MaxClockAhead %s: want from 1s to a year", c.MaxClockAhead)
	case c.FailoverGrace != 0 && (c.FailoverGrace < time.Second || c.FailoverGrace > maxGrace):
		return fmt.Errorf("Config.FailoverGrace %s: want from 1s to 24h", c.FailoverGrace)
	}
	return nil
}
