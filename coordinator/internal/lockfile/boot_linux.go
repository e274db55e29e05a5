package lockfile

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// BootID names this boot of the host, or is "" if that cannot be read.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// birthNs returns 0 on a file system that does not keep it.
func birthNs(fd int) int64 {
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
