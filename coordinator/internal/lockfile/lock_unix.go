//go:build linux || darwin

package lockfile

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Lock locks the file, or returns ErrLocked. Its stamp names this very file during this very boot,
// or is "" if that cannot be known.
func Lock(file *os.File) (stamp string, _ error) {
	fd := int(file.Fd())
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return "", ErrLocked
	} else if err != nil {
		return "", err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return "", err
	}
	boot := BootID()
	if boot == "" {
		return "", nil
	}
	// The time of birth tells a copy from the deleted file whose inode number it was given.
	return fmt.Sprintf("%s/%d/%d/%d", boot, stat.Dev, stat.Ino, birthNs(fd)), nil
}

// HasNoLinks reports whether no path leads to the file any more.
func HasNoLinks(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 0
}
