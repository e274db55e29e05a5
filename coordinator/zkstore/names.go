package zkstore

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/go-zookeeper/zk"
)

const maxLabelRunes = 100

// forbiddenInPath follows the server, which checks UTF-16 units and so refuses everything past the
// basic plane as surrogates. Invalid UTF-8 decodes to U+FFFD, which it refuses too.
func forbiddenInPath(r rune) bool {
	return unicode.IsControl(r) || (r >= 0xd800 && r <= 0xf8ff) || r >= 0xfff0
}

// namePrefix turns a label into the part of a znode's name before its number. Leaf needs the
// hyphen before the number to be the only one, and zkCli splits its arguments at spaces.
func namePrefix(label string) string {
	var name []rune
	for _, r := range label {
		if len(name) == maxLabelRunes {
			break
		}
		if r == '-' || r == '/' || unicode.IsSpace(r) || forbiddenInPath(r) {
			r = '_'
		}
		name = append(name, r)
	}
	return string(name) + "-"
}

// workerOf returns the number after the last hyphen of a znode's name, if it has one.
func workerOf(name string) (worker int64, ok bool) {
	hyphen := strings.LastIndexByte(name, '-')
	if hyphen < 0 || strings.Contains(name, "/") {
		return 0, false
	}
	number, err := strconv.ParseUint(name[hyphen+1:], 10, 63)
	return int64(number), err == nil
}

// countByWorker says how many of the names carry each number.
func countByWorker(names []string) map[int64]int {
	counts := make(map[int64]int, len(names))
	for _, name := range names {
		if worker, ok := workerOf(name); ok {
			counts[worker]++
		}
	}
	return counts
}

// nextWorker is the suffix of the parent's next sequential child: the number of children ever
// created. Cversion counts creations plus deletions, and NumChildren creations minus deletions.
func nextWorker(parent zk.Stat) int64 {
	return (int64(uint32(parent.Cversion)) + int64(parent.NumChildren)) / 2
}
