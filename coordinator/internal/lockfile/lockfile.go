// Package lockfile gives one process the sole use of a file. The kernel drops the lock when the
// process dies, so getting it proves that the last writer is gone.
package lockfile

import "errors"

// ErrLocked means that a live process has the file.
var ErrLocked = errors.New("the file is in use")
