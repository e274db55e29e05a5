package client

import (
	"os/exec"
	"strings"
	"testing"
)

// go mod tidy follows the tests of every package that a program imports, so those count too.
func TestAUserInheritsNoModule(t *testing.T) {
	list := func(args ...string) []string {
		out, err := exec.Command("go", append([]string{"list", "-deps"}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(out))
	}
	imported := list("-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".")
	const own = "github.com/firn-id/firn/pkg/"
	if got, want := strings.Join(imported, " "), own+"errcode "+own+"snowflake "+own+"client"; got != want {
		t.Errorf("the client is built from %s, want %s", got, want)
	}
	foreign := "{{with .Module}}{{if not .Main}}{{$.ImportPath}}{{end}}{{end}}"
	if found := list(append([]string{"-test", "-f", foreign}, imported...)...); len(found) > 0 {
		t.Errorf("these packages or their tests import %v; move such tests to a package of their own", found)
	}
}
