//go:build unix

package harness

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// clockVariable names the clock's file for the code in steppednow.go.txt.
const clockVariable = "HARNESS_CLOCK_FILE"

// clock is the offset of one host's wall clock, in memory that its processes share.
type clock struct {
	path   string
	memory []byte
}

func newClock(path string) (clock, error) {
	const size = 8
	file, err := os.Create(path)
	if err != nil {
		return clock{}, err
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return clock{}, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return clock{path, memory}, err
}

func (c clock) step(by time.Duration) {
	(*atomic.Int64)(unsafe.Pointer(unsafe.SliceData(c.memory))).Add(int64(by))
}

func (c clock) close() error { return syscall.Munmap(c.memory) }
