package cli

import (
	"slices"
	"strings"
	"testing"
)

var keys = []string{"workers", "spares", "epoch", "name", "forget-cluster", "data-dir", "zk", "zk-root", "db", "lease"}

func TestSettingsStayAsTyped(t *testing.T) {
	got, err := parseSettings(`---
workers: 010
epoch: 2024-01-01
name: &name 1e3 # a comment
forget-cluster: *name
data-dir: ""
zk:
  - a:2181
  - b/chroot
db: >
  sqlite://a#b
---
`, keys)
	want := []setting{
		{"workers", "010", 2}, {"epoch", "2024-01-01", 3}, {"name", "1e3", 4}, {"forget-cluster", "1e3", 5},
		{"data-dir", "", 6}, {"zk", "a:2181,b/chroot", 7}, {"db", "sqlite://a#b", 10},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, empty := range []string{"", "# lease: 1h\n", "---\n"} {
		if got, err := parseSettings(empty, keys); got != nil || err != nil {
			t.Errorf("%q: got %v, %v", empty, got, err)
		}
	}
}

func TestBadSettingsAreNamedWithoutTheirValues(t *testing.T) {
	for text, want := range map[string]string{
		"lease: 1h\nspare: hunter2":            `line 2: unknown key "spare": did you mean spares?`,
		"FIRN_DATA_DIR: hunter2":               "did you mean data-dir?",
		"--zk-root: hunter2":                   "did you mean zk-root?",
		"password: hunter2":                    `unknown key "password": the keys are`,
		"config: hunter2":                      `unknown key "config"`,
		"db=mysql://u:hunter2@h: x":            `unknown key "db...": did you mean db?`,
		"db: hunter2\n\ndb: hunter2":           "line 3: the key db is on line 1 too",
		"db:mysql://u:hunter2@h":               "line 1: want lines such as",
		"zk:\nname: hunter2":                   "line 1: zk has no value",
		"db: [hunter2]":                        "db is a list or a map",
		"zk: &list [hunter2, *list]":           "zk has an item on line 1 that is a list",
		"name: a\ndb:\u00a0hunter2\nlease: 1h": "want valid YAML",
		"```yaml\ndb: hunter2\n```":            "want valid YAML",
		"data-dir: hunter2\u00a0":              "an unseen character",
		"data-dir: ~/hunter2":                  "the whole path",
		"db: *hunter2":                         "put it in quotes",
		"db: !env hunter2":                     "db has a YAML tag",
		"db: |\n  hunter2\n  more":             "db has a line break",
		"name: a\n---\ndb: hunter2":            "line 2: a second document",
		"name: a\ndb: \"hunter2\nlease: 1h":    "want valid YAML",
	} {
		_, err := parseSettings(text, keys)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
