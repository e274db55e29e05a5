package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/segment"
)

// A program can be a node itself, with no HTTP. On several hosts, the Config would name a database
// server or ZooKeeper.
func Example() {
	dir, _ := os.MkdirTemp("", "firn") // a real program's folder must outlive it
	defer os.RemoveAll(dir)
	if err := numberOneOrder(dir); err != nil {
		log.Print(err)
	}
	// Output: order 1000 has an ID: true
}

func numberOneOrder(dataDir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	stores, err := cluster.Open(cluster.Config{Database: "sqlite://" + filepath.Join(dataDir, "firn.db")})
	if err != nil {
		return err
	}
	defer stores.Close()
	// Only once, as with `firn tag create`.
	if err := stores.Catalog().CreateTag(ctx, segment.Tag{Name: "orders", Next: 1000, Step: 100, Delta: 1}); err != nil {
		return err
	}

	config := cluster.NodeConfig{IDs: coordinator.DefaultConfig()}
	config.IDs.DataDir = dataDir
	node, err := stores.Join(config)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := node.IDs.WaitReady(ctx); err != nil {
		return err
	}

	id, err := node.IDs.Next()
	if err != nil {
		return err
	}
	orders, err := node.Counters.Counter(ctx, "orders")
	if err != nil {
		return err
	}
	number, err := orders.Next(ctx)
	fmt.Println("order", number, "has an ID:", id > 0)
	return err
}
