//go:build !linux && !darwin

package coordinator

import (
	"errors"
	"os"
)

// Without a boot ID no journal could be trusted, so these systems run without one.
func lockAndStamp(*os.File) (string, error) { return "", errors.ErrUnsupported }

func hasNoLinks(*os.File) bool { return false }
