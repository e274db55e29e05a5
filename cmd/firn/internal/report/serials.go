package report

import (
	"cmp"
	"fmt"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/serial"
)

// Serials prints the tags of business numbers.
func Serials(tags []cluster.Serial, asJSON bool) error {
	if asJSON {
		return cli.PrintJSONLines(tags, serialRecord)
	}
	table := cli.NewTable()
	table.Row("TAG", "NEXT", "STEP", "STRICT", "FORMAT", "RESET", "ZONE", "REFS KEPT")
	for _, t := range tags {
		next, kept := fmt.Sprint(t.Next), ""
		if t.Keyed {
			next, kept = "by key", "for good"
		}
		if t.Keep != 0 {
			kept = t.Keep.String()
		}
		if t.Retired {
			next = "retired"
		}
		table.Row(t.Name, next, t.Step, t.Strict, t.Format, t.Reset, t.Zone, kept)
	}
	return table.Flush()
}

// serialRecord has every field of a plain counter's too, for programs that know no other.
func serialRecord(t cluster.Serial) any {
	return struct {
		Name      string       `json:"tag"`
		Next      int64        `json:"next,string"`
		Step      int64        `json:"step"`
		Delta     int64        `json:"delta"`
		Remainder int64        `json:"remainder"`
		Strict    bool         `json:"strict"`
		Format    string       `json:"format"`
		Reset     serial.Reset `json:"reset,omitempty"`
		Zone      string       `json:"zone"`
		Keyed     bool         `json:"keyed"`
		KeepMs    int64        `json:"keepMs,omitempty"`
		Retired   bool         `json:"retired,omitempty"`
	}{t.Name, t.Next, t.Step, 1, 0, t.Strict, cmp.Or(t.Format, "{n}"), t.Reset, cmp.Or(t.Zone, "UTC"), t.Keyed, t.Keep.Milliseconds(), t.Retired}
}
