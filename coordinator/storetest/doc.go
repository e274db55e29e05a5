// Package storetest is test support, with no promise of a stable API. It holds the contract suite
// that every [coordinator.Store] passes ([Run]), real ZooKeeper servers to run it against
// ([StartZooKeeper]), and a proxy that breaks the network to them ([StartProxy]).
//
// Everything listens on loopback only. The Start functions return errors and suit any program;
// [NewZooKeeper] and [NewProxy] wrap them for tests.
package storetest
