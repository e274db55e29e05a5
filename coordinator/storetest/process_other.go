//go:build !linux

package storetest

import (
	"os"
	"syscall"
)

// The servers come from Debian's packages; elsewhere this package only has to compile.
var freezeSignal, thawSignal os.Signal

func dieWithParent() *syscall.SysProcAttr { return nil }
