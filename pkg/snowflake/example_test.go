package snowflake_test

import (
	"fmt"
	"log"

	"github.com/firn-id/firn/pkg/snowflake"
)

func ExampleNewFixed() {
	generator, err := snowflake.NewFixed(snowflake.Config{}, 7)
	if err != nil {
		log.Fatal(err)
	}
	id, err := generator.Next()
	if err != nil {
		log.Fatal(err)
	}
	parts, _ := snowflake.DefaultLayout().Decode(id)
	fmt.Println("worker", parts.Worker)
	// Output: worker 7
}

func ExampleLayout_Decode() {
	twitter, _ := snowflake.ParseLayout("twitter")
	parts, _ := twitter.Decode(1541815603606036480)
	fmt.Println(parts.Time, parts.Datacenter, parts.Worker, parts.Sequence)
	// Output: 2022-06-28 16:07:40.105 +0000 UTC 11 26 0
}
