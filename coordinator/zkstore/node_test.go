package zkstore

import (
	"context"
	"testing"
	"time"

	"github.com/firn-id/firn/coordinator"
)

func startNode(t *testing.T, s *Store) *coordinator.Node {
	t.Helper()
	config := coordinator.DefaultConfig()
	config.Name, config.Heartbeat = "web", 100*time.Millisecond
	node, err := coordinator.Start(s, config)
	check(t, err)
	t.Cleanup(func() { _ = node.Close() }) // a refused node cannot release
	return node
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}
