// Package e2e tests firn as its users meet it: real processes, over HTTP, on a real ZooKeeper.
package e2e
