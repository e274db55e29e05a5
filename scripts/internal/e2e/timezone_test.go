//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestPublishedIDsDecodeTheSameInAnyZone(t *testing.T) {
	t.Parallel()
	vectors := []struct {
		id    string
		flags []string
		want  string
	}{
		{"1541815603606036480", []string{"--layout", "twitter"},
			`"time":"2022-06-28T16:07:40.105Z","unixMs":1656432460105,"datacenter":11,"worker":26,"sequence":0`},
		{"1169786042799259000", []string{"--layout", "leaf"},
			`"time":"2019-09-06T01:35:00.834Z","unixMs":1567733700834,"worker":39,"sequence":3448`},
		{"180363646902239241", []string{"--layout", "time:29,worker:21,seq:13", "--unit", "1s", "--epoch", "1474300800000"},
			`"time":"2017-01-19T04:15:46.000Z","unixMs":1484799346000,"worker":4,"sequence":9`},
		{"0", []string{"--epoch", "2024-01-01"},
			`"time":"2024-01-01T00:00:00.000Z","unixMs":1704067200000,"worker":0,"sequence":0`},
	}
	for zone, offset := range map[string]string{"UTC": `Z"`, "Asia/Kathmandu": `+05:45"`, "Pacific/Honolulu": `-10:00"`} {
		for _, v := range vectors {
			env, want := []string{"TZ=" + zone}, `{"id":"`+v.id+`",`+v.want+"}"
			n := newNode(t, "web", v.flags...)
			n.Env = env
			must(t, n.Start(bounded(t)))
			must(t, lacks(n.logged("listening")[0], offset)) // the log's time proves that the zone took effect
			served, err := n.Get(t.Context(), "/decode/"+v.id)
			must(t, err)
			n.kill()
			printed := firn(t, env, slices.Concat([]string{"decode", "--json", v.id}, v.flags)...)
			if strings.TrimSpace(string(served)) != want || strings.TrimSpace(printed.stdout) != want {
				t.Errorf("in %s, want %s; /decode gave %s and firn decode %+v", zone, want, served, printed)
			}
		}
	}
}
