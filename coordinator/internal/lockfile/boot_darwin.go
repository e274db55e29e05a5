package lockfile

import "golang.org/x/sys/unix"

// BootID names this boot of the host, or is "" if that cannot be read.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func birthNs(fd int) int64 {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return 0
	}
	return stat.Btim.Nano()
}
