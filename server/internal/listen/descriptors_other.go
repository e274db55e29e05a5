//go:build !unix

package listen

import "math"

// descriptorLimit returns how many files the process may have open.
func descriptorLimit() uint64 { return math.MaxUint64 }
