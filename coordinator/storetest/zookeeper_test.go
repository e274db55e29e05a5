package storetest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestServersDieWithTheirParent(t *testing.T) {
	const variable = "FIRN_TEST_ABANDON_SERVER"
	if os.Getenv(variable) != "" {
		fmt.Print(NewZooKeeper(t, 1).Addr())
		os.Exit(3) // no cleanup runs
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	output, err := child.Output()
	if err == nil {
		t.Skipf("ZooKeeper is %v", ErrNotInstalled)
	}
	orphan := &Server{addr: string(output)}
	if !strings.HasPrefix(orphan.addr, "127.0.0.1:") {
		t.Fatalf("%v: %s", err, output)
	}
	if err := waitFor("the server to die", func() (bool, error) { return orphan.ask("srvr") == "", nil }); err != nil {
		t.Fatal(err)
	}
}
