// Package idlist reads the lists of IDs that users give to firn's commands.
package idlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/firn-id/firn/pkg/snowflake"
)

const maxLineBytes = 4096

// Args yields the ID in each argument. It stops after the first error.
func Args(args []string) iter.Seq2[snowflake.ID, error] {
	return func(yield func(snowflake.ID, error) bool) {
		for _, arg := range args {
			id, err := snowflake.ParseID(strings.TrimSpace(arg))
			if !yield(id, err) || err != nil {
				return
			}
		}
	}
}

// Read yields the ID on each line that is not blank. It stops after the first error, which gives
// the input's name and the line.
func Read(name string, input io.Reader) iter.Seq2[snowflake.ID, error] {
	return func(yield func(snowflake.ID, error) bool) {
		lines := bufio.NewScanner(input)
		lines.Buffer(nil, maxLineBytes)
		number := 1
		fail := func(err error) { yield(0, fmt.Errorf("%s, line %d: %w", name, number, err)) }
		for ; lines.Scan(); number++ {
			text := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
			if text == "" {
				continue
			}
			id, err := snowflake.ParseID(text)
			if err != nil {
				fail(err)
				return
			}
			if !yield(id, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			fail(fmt.Errorf("longer than %d bytes: want one ID a line", maxLineBytes))
		} else if err != nil {
			fail(err)
		}
	}
}
