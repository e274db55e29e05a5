package storetest

import (
	"errors"
	"testing"
)

// Pair is a primary and its replica behind one address, which follows the primary through
// failovers. It is not safe for concurrent use, but for Front.
type Pair struct {
	Primary *Database
	// Replica is nil from a failover until AddReplica.
	Replica *Replica
	// Front is the address that clients use.
	Front *Proxy
}

// StartPair starts a primary with a function such as [StartPostgres], and a replica of it.
func StartPair(start func() (*Database, error)) (*Pair, error) {
	primary, err := start()
	if err != nil {
		return nil, err
	}
	p := &Pair{Primary: primary}
	if p.Front, err = StartProxy(primary.Addr()); err != nil {
		return nil, errors.Join(err, primary.Close())
	}
	if err := p.AddReplica(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// NewPair is StartPair for a test, which it skips or fails as [NewZooKeeper] does.
func NewPair(tb testing.TB, start func() (*Database, error)) *Pair {
	tb.Helper()
	p, err := StartPair(start)
	return closedWithTest(tb, p, err)
}

// CreateURL creates an empty database, and returns its URL through Front.
func (p *Pair) CreateURL() (string, error) {
	address, err := p.Primary.CreateURL()
	if err != nil {
		return "", err
	}
	return p.Front.URL(address)
}

// AddReplica starts a new replica of the primary, in place of any other.
func (p *Pair) AddReplica() (err error) {
	if err := p.DropReplica(); err != nil {
		return err
	}
	p.Replica, err = p.Primary.StartReplica()
	return err
}

// DropReplica ends the replica, if there is one. Do so before restoring the primary's files.
func (p *Pair) DropReplica() error {
	replica := p.Replica
	if replica == nil {
		return nil
	}
	p.Replica = nil
	return replica.Close()
}

// BeginLoss lets the replica catch up and then cuts it off, so that Failover loses every later write.
func (p *Pair) BeginLoss() error {
	defer p.Replica.Cut()
	return p.Replica.CatchUp()
}

// Failover ends the primary for good, promotes the replica, and points Front at it.
func (p *Pair) Failover() error {
	p.Front.Cut()
	p.Replica.Cut()
	if err := errors.Join(p.Primary.Close(), p.Replica.Promote()); err != nil {
		return err
	}
	p.Primary, p.Replica = p.Replica.Database, nil
	p.Front.Retarget(p.Primary.Addr())
	p.Front.Heal()
	return nil
}

// Switchover is a Failover that loses nothing: it shuts out the clients, and lets the replica catch up first.
func (p *Pair) Switchover() error {
	p.Front.Cut()
	if err := p.Replica.CatchUp(); err != nil {
		return err
	}
	return p.Failover()
}

// Close ends the servers and removes their data.
func (p *Pair) Close() error {
	p.Front.Close()
	return errors.Join(p.DropReplica(), p.Primary.Close())
}
