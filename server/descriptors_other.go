//go:build !unix

package server

import "math"

// descriptorLimit returns how many files the process may have open.
func descriptorLimit() uint64 { return math.MaxUint64 }
