// Package listen serves HTTP connections within limits: accepting, TLS, timeouts, memory and stopping.
// It knows no route, and leaves the wording of every answer to a [Handler].
package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Bind opens a port, or says how to choose a better address.
func Bind(address string) (net.Listener, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, errors.New("want host:port, such as 127.0.0.1:8080, [::1]:8080, or :8080 for every interface")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("want a port from 0 to 65535")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	config := net.ListenConfig{KeepAlive: -1} // the idle timeout already drops dead peers
	listener, err := config.Listen(ctx, "tcp", address)
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w; stop the program that has the port, or choose another", syscall.EADDRINUSE)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("%w; choose a port above 1023", os.ErrPermission)
	case unresolved:
		return nil, errors.New("the host name does not resolve; use an IP address of this machine")
	}
	return nil, fmt.Errorf("%w; use an address of this machine, or :%s for every interface", err, port)
}
