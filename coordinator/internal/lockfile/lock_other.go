//go:build !linux && !darwin

package lockfile

import (
	"errors"
	"os"
)

// Lock fails: without a boot ID no file could be trusted, so these systems run without one.
func Lock(*os.File) (string, error) { return "", errors.ErrUnsupported }

// HasNoLinks cannot tell.
func HasNoLinks(*os.File) bool { return false }

// BootID cannot tell.
func BootID() string { return "" }
