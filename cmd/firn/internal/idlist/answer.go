package idlist

import (
	"bufio"
	"fmt"
	"io"
	"iter"

	"github.com/firn-id/firn/pkg/snowflake"
)

// Read yields the IDs in a node's plain answer, and stops after the first error. Unlike [ReadSaved]
// it takes nothing but an ID on every line, so that no other server's page passes for an answer.
func Read(name string, input io.Reader) iter.Seq2[snowflake.ID, error] {
	return func(yield func(snowflake.ID, error) bool) {
		lines := bufio.NewScanner(input)
		for number := 1; lines.Scan() || lines.Err() != nil; number++ {
			id, err := snowflake.ParseID(lines.Text())
			if lines.Err() != nil {
				err = lines.Err()
			}
			if err != nil {
				yield(0, fmt.Errorf("%s, line %d: %w", name, number, err))
				return
			}
			if !yield(id, nil) {
				return
			}
		}
	}
}
