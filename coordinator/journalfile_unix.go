//go:build linux || darwin

package coordinator

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// lockAndStamp locks the file and returns its journalStorage stamp.
func lockAndStamp(file *os.File) (string, error) {
	fd := int(file.Fd())
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return "", errJournalLocked
	} else if err != nil {
		return "", err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return "", err
	}
	boot := bootID()
	if boot == "" {
		return "", nil
	}
	// The time of birth tells a copy from the deleted file whose inode number it was given.
	return fmt.Sprintf("%s/%d/%d/%d", boot, stat.Dev, stat.Ino, birthNs(fd)), nil
}

func hasNoLinks(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 0
}
