package reply

import (
	"slices"
	"strconv"

	"github.com/firn-id/firn/pkg/snowflake"
)

// Runs is a batch of numbers, kept as runs: a few hundred bytes for megabytes of text.
type Runs struct {
	// Issue appends count numbers to dst, or fails and uses none up.
	Issue func(dst []snowflake.Run, count int) ([]snowflake.Run, error)
	runs  []snowflake.Run // what is still to be sent
	few   [2]snowflake.Run
}

// Reserve implements [Values].
func (v *Runs) Reserve(count int) (textBytes int, err error) {
	v.runs, err = v.Issue(v.few[:0], count)
	for _, run := range v.runs {
		if width := digits(run.First); width == digits(run.Last()) {
			textBytes += run.Count * width
			continue
		}
		for i := range run.Count {
			textBytes += digits(run.At(i))
		}
	}
	return textBytes, err
}

func digits(id snowflake.ID) int {
	var buffer [20]byte
	return len(strconv.AppendInt(buffer[:0], int64(id), 10))
}

// AppendNext implements [Values].
func (v *Runs) AppendNext(dst []byte, count int, separator string) []byte {
	for count > 0 {
		run := &v.runs[0]
		taken := min(count, run.Count)
		dst = appendRun(dst, snowflake.Run{First: run.First, Count: taken, Step: run.Step}, separator)
		count -= taken
		if taken == run.Count {
			v.runs = v.runs[1:]
		} else {
			run.First, run.Count = run.At(taken), run.Count-taken
		}
	}
	return dst
}

// line has room for the 19 digits of an ID and a separator. Its fixed size makes a copy two moves.
type line [32]byte

// lastDigits holds "00" to "99".
var lastDigits = func() (pairs [100][2]byte) {
	for n := range pairs {
		pairs[n] = [2]byte{'0' + byte(n/10), '0' + byte(n%10)}
	}
	return pairs
}()

// appendRun appends each ID of the run and a separator. It converts one ID in a hundred; the rest
// are copies of that one with the last two digits counted on.
func appendRun(dst []byte, run snowflake.Run, separator string) []byte {
	var model line
	end := len(dst)
	dst = slices.Grow(dst, run.Count*len(model))
	dst = dst[:cap(dst)]
	step := uint64(run.Step)
	for i := 0; i < run.Count; {
		id := run.At(i)
		number := strconv.AppendInt(model[:0], int64(id), 10)
		width := len(append(number, separator...))
		if len(number) < 2 {
			end += copy(dst[end:], model[:width])
			i++
			continue
		}
		lastAt := len(number) - 2
		for last := uint64(id) % 100; last < 100 && i < run.Count; last += step {
			out := (*line)(dst[end:])
			*out = model
			*(*[2]byte)(out[lastAt:]) = lastDigits[last]
			end += width
			i++
		}
	}
	return dst[:end]
}
