//go:build unix

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/firn-id/firn/pkg/snowflake"
)

// The release knows none of these names. It must refuse such a cluster, or agree with it.
func TestTheReleaseBesideANewPreset(t *testing.T) {
	t.Parallel()
	for preset, epoch := range map[string]string{
		"yitter": "", "tsid": "", "instagram": "", "sonyflake2": "", "shardingsphere": "2016-11-01T00:00:00+08:00",
	} {
		t.Run(preset, func(t *testing.T) {
			store := "sqlite://" + t.TempDir() + "/firn.db"
			flags := []string{"--db", store, "--layout", preset}
			layout, err := snowflake.ParseLayout(preset)
			must(t, err)
			if epoch != "" {
				flags = append(flags, "--epoch", epoch)
				layout, err = layout.WithEpoch(layout.Epoch().Add(-8 * time.Hour))
				must(t, err)
			}
			today := newNode(t, "today", flags...).start()

			refused := runCommand(t, released(t), nil, "serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--db", store, "--layout", layout.String())
			if refused.code != 1 {
				t.Fatalf("the release, with its default epoch: %+v", refused)
			}
			must(t, lacks(refused.stderr, fmt.Sprint(layout.Epoch().UnixMilli())))

			old := newNode(t, "old", "--db", store, "--layout", layout.String(), "--unit", layout.Unit().String(), "--epoch", fmt.Sprint(layout.Epoch().UnixMilli()))
			old.Use(released(t))
			for _, n := range []*node{today, old.start()} {
				n.fetch(1000)
				if parts, err := layout.Decode(n.issued[0]); err != nil || time.Since(parts.Time).Abs() > patience {
					t.Errorf("%s issued %+v, %v", n.Name, parts, err)
				}
			}
			wantUnique(t, today, old)
		})
	}
}
