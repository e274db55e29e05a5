package clienttest

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/firn-id/firn/pkg/client"
)

func Example() {
	dir, _ := os.MkdirTemp("", "firn")
	defer os.RemoveAll(dir)
	address, stop := startNode(dir, "example", 1) // stands for `firn serve`
	defer stop()

	ids, err := client.New(client.Config{
		URLs:           []string{"http://" + address}, // list several, and it fails over
		PrefetchMaxAge: time.Second,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer ids.Close()

	id, err := ids.Next(context.Background())
	fmt.Println(id > 0, err)
	// Output: true <nil>
}
