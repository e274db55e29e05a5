package coordinator

import "golang.org/x/sys/unix"

// bootID returns "" if it cannot be read.
func bootID() string {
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
