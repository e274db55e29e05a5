// Package advice adds to an error what the user of the firn command can do about it.
package advice

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/remedy"
	"github.com/firn-id/firn/pkg/shortcode"
)

// CrowdedSpace follows the name of a code space that is nearly full.
var CrowdedSpace = fmt.Sprintf("has passed %.0f%% of its codes; create a longer one with another --prefix", 100*shortcode.CrowdedShare)

// ForStore adds the fix to a failed call to a store, unless the store has answered with a reason.
func ForStore(err error) error {
	_, unavailable := errors.AsType[*coordinator.UnavailableError](err)
	if err == nil || unavailable || errors.Is(err, coordinator.ErrIncompatible) {
		return err
	}
	return fmt.Errorf("%w; check --zk or --db, and that the store is running", err)
}

// ForClient adds the fix to a client's error, unless a node has explained itself.
func ForClient(err error) error {
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w; give the secret in FIRN_TOKEN or --token-file", err)
	case refused && refusal.Code != "":
		return err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w: check the host in --url, and give its authority as --ca-file", err)
	case errors.Is(err, client.ErrBadAnswer), errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%w: check --url", err)
	}
	return fmt.Errorf("%w: start a node with firn serve, or give --url, with https:// for a node that has TLS", err)
}

// inFlags has each remedy in terms of flags and commands, as a format for its arguments.
var inFlags = map[remedy.Action]string{
	remedy.MatchCluster:       "the cluster's flags are --layout %s --unit %s --epoch %d --datacenter %d, and this node's --layout %s --unit %s --epoch %d --datacenter %d",
	remedy.UseLeafLayout:      "--layout leaf, or --epoch",
	remedy.ChangeEpoch:        "see --epoch",
	remedy.RaiseWorkers:       "raise --workers",
	remedy.RaiseMaxClockAhead: "the limit is --max-clock-ahead",
	remedy.CheckDataDir:       "the folder is --data-dir",
	remedy.ListWorkers:        "see `firn workers`",
	remedy.ForgetCluster:      "that order is --forget-cluster %s",
	remedy.FindDuplicates:     "use `firn bounds` and `firn verify`",
	remedy.GiveDatabase:       "give it as --db",
	remedy.MoveCounters:       "run `firn store move` with --to-db, --to-zk and a new --to-zk-root",
	remedy.AddZooKeeper:       "to join them, give their --zk too",
	remedy.ChangeZooKeeper:    "to join them, give their --zk and --zk-root, which are not %s",
	remedy.DropZooKeeper:      "to join them, leave --zk out",
	remedy.GiveZooKeeperAuth:  "give the right user and password in --zk-auth-file",
	remedy.InspectStore:       "see `firn store status`, which says what to do",
	remedy.GiveExport:         "`firn store export` writes one",
	remedy.CreateTag:          "run `firn tag create %s` with the nodes' store flags",
	remedy.AdvanceTag:         "run `firn tag advance %s --to N`, with N above every value in use",
	remedy.CreateSpace:        "run `firn code create %s` with the nodes' store flags",
	remedy.CreateLongerSpace:  "see --length and --prefix of `firn code create`",
	remedy.BringOver:          "the log has the flags for `firn store move`",
}

// fenceTerms pairs phrases of a fence's advice, which is text and not an error, with the command line's.
var fenceTerms = []string{
	"the failover grace", "--failover-grace",
	"then recover the store", "then run `firn store recover`",
	"the store's status and the plan of a recovery", "`firn store recover`",
}

var (
	configField = regexp.MustCompile(`\bConfig\.\w+`)
	wordStart   = regexp.MustCompile(`([a-z])([A-Z])`)
)

// Explain returns an error's text with its advice. Of a bare remedy, as in a log line, it returns only the advice.
func Explain(err error) string {
	fix, found := errors.AsType[*remedy.Remedy](err)
	switch advice := For(err); {
	case found && fix.Action == remedy.FixConfig:
		return configField.ReplaceAllStringFunc(err.Error(), flagOf)
	case advice == "":
		return err.Error()
	case found && err.Error() == fix.Error():
		return advice
	default:
		return err.Error() + " (" + advice + ")"
	}
}

// flagOf turns Config.WorkerID into --worker-id.
func flagOf(field string) string {
	return "--" + strings.ToLower(wordStart.ReplaceAllString(strings.TrimPrefix(field, "Config."), "$1-$2"))
}

// For returns the flags or the command that mend a library's error, or "".
func For(err error) string {
	if down, ok := errors.AsType[*coordinator.UnavailableError](err); ok && down.Code == coordinator.CodeStoreFenced {
		return inFlags[remedy.InspectStore]
	}
	switch fix, found := errors.AsType[*remedy.Remedy](err); {
	case !found:
		return ""
	case fix.Action == remedy.MoveEmbedded:
		return moveCommand(fix.Args[0].(string), fix.Args[1].(cluster.Config))
	default:
		return fmt.Sprintf(inFlags[fix.Action], fix.Args...)
	}
}

// ForFence returns what to do about a store's fence.
func ForFence(fence coordinator.Fence) string {
	return strings.NewReplacer(fenceTerms...).Replace(fence.Advice)
}

// moveCommand leaves out the database's URL, which may hold a password.
func moveCommand(from string, to cluster.Config) string {
	command, where := fmt.Sprintf("firn store move --db '%s'", from), ""
	if zk := to.ZooKeeper; zk.Servers != "" {
		command, where = command+" --to-zk "+zk.Servers, ", with FIRN_ZK and FIRN_CONFIG unset"
		if zk.Root != "" {
			command += " --to-zk-root " + zk.Root
		}
		if zk.Auth != "" || zk.TLS != nil {
			where += ", and the other --zk-* flags as --to-zk-*"
		}
	}
	if to.Database != "" {
		command, where = command+" --to-db URL", where+", where URL is the present --db"
	}
	if to.DatabaseTLS != nil {
		where += ", and with the --db-tls-* flags as --to-db-tls-* instead"
	}
	return "run `" + command + "`" + where
}
