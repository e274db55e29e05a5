//go:build !linux || !(amd64 || arm64) || race

package listen

import "net"

// direct has nothing to gain here; see socket_linux.go.
func direct(socket net.Conn) net.Conn { return socket }
