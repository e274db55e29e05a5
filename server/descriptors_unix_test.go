//go:build unix

package server

import (
	"strings"
	"syscall"
	"testing"

	"github.com/firn-id/firn/coordinator/storetest"
)

// The limit is the whole process's, so no test of this package may be parallel.
func TestSurvivesRunningOutOfDescriptors(t *testing.T) {
	node, s := startNode(t), bind(t)
	waiting := s.send(request("GET /id"))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	restore := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }
	defer restore()
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
	s.run(node)
	storetest.Eventually(t, "accepting fails", func() bool { return strings.Contains(s.log.String(), "too many open files") })
	restore()

	waiting.receive("GET").wantOK()
}
