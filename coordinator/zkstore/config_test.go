package zkstore

import (
	"strings"
	"testing"
)

func TestAddressHasOneSpelling(t *testing.T) {
	const want = "zk://[::1]:2181,a:2181,b:2182/apps/snowflake"
	for _, config := range []Config{
		{Servers: "a:2181,b:2182,[::1]:2181/apps"},
		{Servers: "B:02182, [0::1], a, a/apps/", Root: "/snowflake/"},
		{Servers: "b:2182,a,[::1]/", Root: "/apps/snowflake"},
		{Servers: "b:2182,a,[::1]/apps/snowflake", Root: "/"},
	} {
		if got := open(t, config.Servers, config.Root).Address(); got != want {
			t.Errorf("%q with root %q is %q, want %q", config.Servers, config.Root, got, want)
		}
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ servers, root, want string }{
		{"", "", "write host:port"},
		{"a:1,,b:2", "", "write host:port"},
		{"a:0", "", `"a:0"`},
		{"a:65536", "", `"a:65536"`},
		{"a b:1", "", `"a b:1"`},
		{"::1", "", "[::1]:2181"},
		{"zk://a:1", "", "no scheme"},
		{"me:secret@a:1", "", "credentials"},
		{strings.Repeat("a,", 64) + "a", "", "more than 64"},
		{"a:1/x,b:2/x", "", "after the last server"},
		{"a:1/x//y", "", "chroot"},
		{"a:1", "snowflake", "start with /"},
		{"a:1", "/a/..", `".."`},
		{"a:1", "/a\n", "forbids"},
		{"a:1", strings.Repeat("/a", 600), "longer than"},
		{"a:1", "/", "ZooKeeper's own"},
		{"a:1/zookeeper", "", "ZooKeeper's own"},
	} {
		_, err := Open(Config{Servers: c.servers, Root: c.root})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q with root %q gave %v, want %q", c.servers, c.root, err, c.want)
		}
	}
}
