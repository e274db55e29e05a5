package client_test

import (
	"context"
	"fmt"
	"time"

	"github.com/firn-id/firn/pkg/client"
)

func Example() {
	firn, err := client.New(client.Config{
		URLs:           []string{"http://127.0.0.1:8080"}, // list several, and it fails over
		PrefetchMaxAge: time.Second,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer firn.Close()

	ctx := context.Background()
	fmt.Println(firn.Next(ctx))

	orders := firn.Counter("order")
	fmt.Println(orders.Next(ctx))
}
