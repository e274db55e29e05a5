//go:build (amd64 || arm64) && !race

package listen

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// directBytes is the longest write that is too brief to be worth telling the scheduler about.
const directBytes = 4096

// directSocket reads and writes with recvfrom and sendto. Unlike read and write, they skip the
// kernel's file layer, and on a socket that never blocks they need no hand-over to the scheduler.
// Waiting, deadlines and Close stay with package net. It is for one goroutine.
//
// The race detector learns the order of events from package syscall's read and write, so its
// builds go without.
type directSocket struct {
	net.Conn
	raw syscall.RawConn

	// A call's buffer and result are fields, and its callbacks are bound once, so that it does not allocate.
	buffer        []byte
	count         uintptr
	errno         syscall.Errno
	receive, send func(fd uintptr) (done bool)
}

// direct returns the quickest way to read and write the socket.
func direct(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	s := &directSocket{Conn: socket, raw: raw}
	s.receive = func(fd uintptr) bool {
		for s.errno = syscall.EINTR; s.errno == syscall.EINTR; {
			s.count, _, s.errno = syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&s.buffer[0])), uintptr(len(s.buffer)), 0, 0, 0)
		}
		return s.errno != syscall.EAGAIN
	}
	s.send = func(fd uintptr) bool {
		s.count, _, s.errno = syscall.RawSyscall6(syscall.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&s.buffer[0])), uintptr(len(s.buffer)), syscall.MSG_NOSIGNAL, 0, 0)
		return true
	}
	return s
}

func (s *directSocket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.buffer = p
	err := s.raw.Read(s.receive)
	s.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case s.errno != 0:
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("recvfrom", s.errno)}
	case s.count == 0:
		return 0, io.EOF
	}
	return int(s.count), nil
}

// Write makes one attempt, and leaves what remains, and any error, to package net.
func (s *directSocket) Write(p []byte) (sent int, err error) {
	if len(p) > 0 && len(p) <= directBytes {
		s.buffer = p
		if s.raw.Write(s.send) == nil && s.errno == 0 {
			sent = int(s.count)
		}
		if s.buffer = nil; sent == len(p) {
			return sent, nil
		}
	}
	rest, err := s.Conn.Write(p[sent:])
	return sent + rest, err
}
