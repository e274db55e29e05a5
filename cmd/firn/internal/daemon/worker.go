package daemon

import (
	"fmt"
	"os"
	"regexp"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

// ParseWorkerID reads a number, or "ordinal" for the one that ends the host's name.
func ParseWorkerID(text string) (int64, error) {
	if text != "ordinal" {
		return cli.ParseNumber[int64](text)
	}
	host, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	return ordinalOf(host)
}

// ordinalPattern looks at the first label only, since a pod's host name may be fully qualified.
var ordinalPattern = regexp.MustCompile(`^[^.]*?([0-9]+)(\.|$)`)

func ordinalOf(host string) (int64, error) {
	match := ordinalPattern.FindStringSubmatch(host)
	if match == nil {
		return 0, fmt.Errorf("the host's name %q does not end in a number, as firn-0 does: give the number itself", host)
	}
	return cli.ParseNumber[int64](match[1])
}
