package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/firn-id/firn/coordinator/internal/base"
)

const (
	configRefused = "Redis does not allow CONFIG GET, so firn cannot tell whether it keeps what it acknowledges: " +
		"make sure of appendonly yes, appendfsync always and maxmemory-policy noeviction"
	infoRefused = "Redis does not tell its run_id, so firn may not notice a restart, a promotion or a restore: " +
		"allow this user +info, or recover the store after each (docs/guides/failover.md)"
	hasReplicas = "Redis replicates asynchronously, so promoting a replica can lose the latest writes: " +
		"restart the primary from its append-only file instead"
)

// Risks returns the ways in which this Redis can forget a write that it acknowledged, each with
// its fix. A Redis that keeps its settings to itself counts as one.
func (s *Store) Risks(ctx context.Context) ([]string, error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return nil, err
	}
	return risksOf(settings), nil
}

var serverScript = newScript(stateHash, `return {info('server', 'run_id'), info('replication', 'connected_slaves')}`)

func (b baseStore) Describe(ctx context.Context) (base.Description, error) {
	settings, err := b.store.settings(ctx)
	if err != nil {
		return base.Description{}, err
	}
	server, err := b.store.run(ctx, serverScript)
	if err != nil {
		return base.Description{}, err
	}
	description := base.Description{Risks: risksOf(settings)}
	for _, name := range []string{"appendonly", "appendfsync", "no-appendfsync-on-rewrite", "maxmemory-policy"} {
		description.Settings = append(description.Settings, base.Setting{Name: name, Value: cmp.Or(settings[name], "unknown")})
	}
	if runID := server[0]; runID == "" {
		description.Risks = append(description.Risks, infoRefused)
	}
	if replicas := server[1]; replicas != "" && replicas != "0" {
		description.Risks = append(description.Risks, hasReplicas)
	}
	return description, nil
}

// settings returns nil if Redis does not tell them.
func (s *Store) settings(ctx context.Context) (map[string]string, error) {
	settings := map[string]string{}
	// Redis before 7 takes one pattern at a time.
	for _, pattern := range []string{"*append*", "maxmemory-policy"} {
		found, err := request(ctx, s, func() (map[string]string, error) {
			found, err := s.client.ConfigGet(ctx, pattern).Result()
			if refusesConfig(err) {
				return found, nil
			}
			return found, err
		})
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, nil
		}
		maps.Copy(settings, found)
	}
	return settings, nil
}

// refusesConfig knows an ACL's refusal and a renamed command by the reply, which names the command.
func refusesConfig(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.Contains(strings.ToLower(reply.Error()), "config")
}

func risksOf(settings map[string]string) (risks []string) {
	if settings == nil {
		return []string{configRefused}
	}
	add := func(name, effect, safe string) {
		risks = append(risks, fmt.Sprintf("Redis has %s %s, so %s: set %[1]s %[4]s", name, settings[name], effect, safe))
	}
	switch {
	case settings["appendonly"] != "yes":
		add("appendonly", "a restart forgets every write since the last snapshot", "yes, with appendfsync always")
	case settings["appendfsync"] != "always":
		add("appendfsync", "a crash can forget the latest writes", "always")
	case settings["no-appendfsync-on-rewrite"] == "yes":
		add("no-appendfsync-on-rewrite", "a crash during a rewrite can forget the latest writes", "no")
	}
	switch policy := settings["maxmemory-policy"]; {
	case strings.HasPrefix(policy, "volatile-"): // evicts only keys that expire
		add("maxmemory-policy", "it can evict idempotency keys and let an operation run twice", "noeviction")
	case policy != "noeviction":
		add("maxmemory-policy", "it can evict firn's keys", "noeviction")
	}
	return risks
}
