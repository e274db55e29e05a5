package storetest

import (
	"errors"
	"fmt"
)

// Replica is a server that follows a primary asynchronously, through the servers' own replication.
// It has the primary's password and databases. It is not safe for concurrent use.
type Replica struct {
	*Database
	primary *Database
	link    *Proxy // its way to the primary
}

// replication is what differs between the servers' replicas.
type replication struct {
	// install prepares the replica's data folder.
	install func(r *Replica, program string) error
	// follow, unless nil, makes the running replica follow the primary.
	follow func(r *Replica) error
	// catchUp waits until the replica has applied what the primary has written by now.
	catchUp func(r *Replica) error
	promote func(r *Replica) error
}

func (d *Database) replication() replication {
	return map[*engine]replication{
		mysqlEngine: mysqlReplication, postgresEngine: postgresReplication, redisEngine: redisReplication,
	}[d.engine]
}

// StartReplica starts a replica of d, and returns once it has caught up. The first call on a new
// MariaDB restarts it, to turn on its binary log.
func (d *Database) StartReplica() (*Replica, error) {
	if !d.replicates && d.engine == mysqlEngine {
		d.Kill()
	}
	d.replicates = true
	if err := d.Start(); err != nil {
		return nil, err
	}
	link, err := StartProxy(d.Addr())
	if err != nil {
		return nil, err
	}
	r := &Replica{&Database{engine: d.engine, password: d.password, replicates: true}, d, link}
	steps := d.replication()
	if _, err := setUp(r.Database, func(_ *Database, program string) error { return steps.install(r, program) }); err != nil {
		link.Close()
		return nil, err
	}
	if steps.follow != nil {
		err = steps.follow(r)
	}
	if err == nil {
		err = r.CatchUp()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// CatchUp waits until the replica has applied all that the primary acknowledged before the call.
func (r *Replica) CatchUp() error { return r.explain("catching up", r.replication().catchUp(r)) }

// Cut ends replication for good, so that the replica lacks the primary's later writes.
func (r *Replica) Cut() { r.link.Close() }

// Promote ends replication and returns once the replica takes writes. The primary is left running.
func (r *Replica) Promote() error {
	r.Cut()
	r.created.Store(r.primary.created.Load())
	return r.explain("promoting", r.replication().promote(r))
}

// Close ends the replica and removes its data.
func (r *Replica) Close() error {
	r.Cut()
	return r.Database.Close()
}

func (r *Replica) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the %s replica at %s: %w; its log ends:\n%s", doing, r.engine.name, r.Addr(), err, tail(r.logFile()))
}
