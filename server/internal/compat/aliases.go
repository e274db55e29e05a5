package compat

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/firn-id/firn/pkg/segment"
)

const (
	aliasMaxAge = 10 * time.Second
	maxAliases  = 4096
)

// aliases remembers which tag a caller's spelling stands for, since finding out takes the store.
type aliases struct {
	mu     sync.Mutex
	byName map[string]alias
}

type alias struct {
	tag       string
	checkedAt time.Time
}

// resolve returns the tag for a name, from find if the last answer is old. While the store fails, the
// last answer stands, so that buffered values are still served.
func (as *aliases) resolve(name string, find func(name string) (tag string, err error)) (string, error) {
	known, due := as.take(name)
	if !due {
		return known, nil
	}
	name = strings.Clone(name) // it may be part of a request
	tag, err := find(name)
	if err != nil && known != "" && !errors.Is(err, segment.ErrUnknownTag) {
		return known, nil
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	if as.byName == nil || len(as.byName) >= maxAliases {
		as.byName = map[string]alias{}
	}
	if delete(as.byName, name); err == nil {
		as.byName[name] = alias{tag, time.Now()}
	}
	return tag, err
}

// take returns the last answer, and whether this caller is the one to check it.
func (as *aliases) take(name string) (tag string, due bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	last, known := as.byName[name]
	if due = !known || time.Since(last.checkedAt) > aliasMaxAge; due && known {
		as.byName[strings.Clone(name)] = alias{last.tag, time.Now()}
	}
	return last.tag, due
}
