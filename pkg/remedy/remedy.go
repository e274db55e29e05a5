// Package remedy marks errors that an operator can mend.
//
// firn's libraries state the fix in plain words, since they do not know the flags and commands of the
// program that uses them. That program finds the [Remedy] with [errors.As], and adds its own terms.
// A log line carries its Remedy as an error under the key [LogKey].
package remedy

import "errors"

// LogKey is the field of a log line that holds its Remedy.
const LogKey = "remedy"

// Action is a kind of fix.
type Action string

// The actions, each with its arguments if it has any.
const (
	FixConfig          Action = "correct the Config field that the error names"
	MatchCluster       Action = "use the cluster's settings" // its layout, unit, epoch in ms and datacenter; then this node's
	UseLeafLayout      Action = "use Leaf's layout"
	ChangeEpoch        Action = "change the epoch"
	RaiseWorkers       Action = "issue from more workers"
	RaiseMaxClockAhead Action = "let the clock be further ahead"
	CheckDataDir       Action = "check the data folder"
	ListWorkers        Action = "list the workers"
	ForgetCluster      Action = "forget the cluster" // its ID
	FindDuplicates     Action = "search the span for duplicates"

	GiveDatabase      Action = "give the cluster's database"
	MoveCounters      Action = "move the counters from ZooKeeper to a database"
	AddZooKeeper      Action = "give the cluster's ZooKeeper too"
	ChangeZooKeeper   Action = "give the cluster's ZooKeeper instead" // the address of the wrong one
	DropZooKeeper     Action = "leave ZooKeeper out"
	GiveZooKeeperAuth Action = "give ZooKeeper's user and password"
	InspectStore      Action = "read the store's status"
	GiveExport        Action = "give an export"
	MoveEmbedded      Action = "move the embedded store" // its address, the cluster.Config of the servers

	CreateTag         Action = "create the tag"        // its name
	AdvanceTag        Action = "advance the tag"       // its name
	CreateSpace       Action = "create the code space" // its name
	CreateLongerSpace Action = "create a longer code space"
	BringOver         Action = "bring the tag or code space over from where it is"
)

// Remedy is a fix. It is an error so that it can be in an error's chain.
type Remedy struct {
	Action Action
	Args   []any
}

func (r *Remedy) Error() string { return string(r.Action) }

// New returns a *Remedy.
func New(action Action, args ...any) error { return &Remedy{action, args} }

// Attach adds a Remedy to an error's chain, and leaves its text as it is. It returns nil for nil.
func Attach(err error, action Action, args ...any) error {
	if err == nil {
		return nil
	}
	return &attached{err, New(action, args...)}
}

// Of returns the first *Remedy in an error's chain, or nil.
func Of(err error) error {
	if found, ok := errors.AsType[*Remedy](err); ok {
		return found
	}
	return nil
}

type attached struct {
	error
	remedy error
}

func (a *attached) Unwrap() []error { return []error{a.remedy, a.error} }
