package harness

import "syscall"

// dieWithParent leaves no node behind when a test panics or times out. In a process group of its
// own, a node does not get the terminal's Ctrl-C.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
