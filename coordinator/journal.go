package coordinator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/firn-id/firn/pkg/remedy"
)

const journalFormat = 1

var (
	errJournalDamaged = errors.New("the journal is damaged")
	errJournalStuck   = errors.New("the journal can be neither written nor erased")
)

// journalStorage is a place for one journal, which no other live process is using.
type journalStorage interface {
	// stamp names this very file during this very boot, or is "" if that cannot be known. Writes
	// are not synced, so only under the same stamp is the content sure to be the last one written.
	stamp() string
	read() ([]byte, error)
	// write replaces the start of the content. If it fails, any part of it may have been written.
	write(data []byte) error
	// erase makes sure that no later process reads the present content.
	erase() error
}

// journal lets a process that was killed go on with the same workers, without the store.
type journal struct {
	Format int `json:"format"`
	provenance
	Cluster    identity        `json:"cluster"`
	NextWorker int64           `json:"nextWorker"`
	Lost       string          `json:"lost,omitempty"`
	Workers    []journalWorker `json:"workers"`
}

// provenance is what must be unchanged for a journal to be trusted, with the cluster's settings.
type provenance struct {
	Stamp    string `json:"stamp"`
	Store    string `json:"store"`
	WorkerID int64  `json:"workerId"` // -1 unless it is fixed
}

type journalWorker struct {
	Key         string `json:"key"`
	Worker      int64  `json:"worker"`
	Token       string `json:"token"`
	Version     int64  `json:"version"`
	Active      bool   `json:"active"`
	Retired     bool   `json:"retired,omitempty"`
	TimestampMs int64  `json:"timestamp"`
	MarkMs      int64  `json:"mark"`
	CeilingMs   int64  `json:"ceiling"`
	Serial      int64  `json:"serial,omitempty"`
	FromMs      int64  `json:"from,omitempty"`
}

// encode returns one line: a CRC-32 in hex, a space and JSON. What a longer predecessor leaves
// behind the newline is ignored, so a single write replaces the journal.
func (j *journal) encode() []byte {
	body, _ := json.Marshal(j) // strings and numbers cannot fail
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

func parseJournal(data []byte) (*journal, error) {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	sum, body, _ := bytes.Cut(line, []byte(" "))
	if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) {
		return nil, errJournalDamaged
	}
	var j journal
	err := json.Unmarshal(body, &j)
	if j.Format > journalFormat {
		return nil, remedy.Attach(fmt.Errorf("%w: the journal in the data folder has format %d and this firn knows %d; upgrade firn, or delete the journal",
			ErrIncompatible, j.Format, journalFormat), remedy.CheckDataDir)
	}
	if err != nil || j.Format != journalFormat || slices.ContainsFunc(j.Workers, func(w journalWorker) bool {
		return w.Worker < 0 || !validTime(w.TimestampMs) || !validTime(w.MarkMs) || !validTime(w.CeilingMs)
	}) {
		return nil, errJournalDamaged
	}
	return &j, nil
}

// trusted reports whether the journal is the last word of a dead process that was set up like this one.
func (j *journal) trusted(here provenance, mine settings) bool {
	return here.Stamp != "" && j.provenance == here && j.Cluster.settings == mine && j.Lost == ""
}

func (n *Node) provenance() provenance {
	p := provenance{Stamp: n.journal.stamp(), Store: n.store.Address(), WorkerID: -1}
	if n.config.WorkerID != nil {
		p.WorkerID = *n.config.WorkerID
	}
	return p
}

// resume takes over the windows that a predecessor's journal leaves: [mark, ceiling) of each worker
// is this process's alone, whatever the store has seen since.
func (n *Node) resume() error {
	old, err := n.readJournal()
	if old == nil {
		return err
	}
	n.youth.journalLasts = true
	nowMs := n.clock.UnixMilli()
	old.Workers = slices.DeleteFunc(old.Workers, func(w journalWorker) bool { return w.CeilingMs <= nowMs })
	if len(old.Workers) == 0 {
		return nil
	}
	// If the cluster is gone, its workers are being given out anew, so the store must confirm it first.
	if n.inherited = old; n.config.ForgetCluster != old.Cluster.ID {
		n.resumeFrom(old)
	}
	return nil
}

func (n *Node) resumeFrom(old *journal) {
	if !old.trusted(n.provenance(), n.settings()) {
		n.log.Info().Msg("not resuming from the journal: it is from another boot, file, store or configuration, or a lost cluster")
		return
	}
	n.cluster, n.nextWorker = old.Cluster, old.NextWorker
	for _, w := range old.Workers {
		h := &holding{
			key: w.Key, worker: w.Worker, token: w.Token, version: w.Version, state: stateSpare, retired: w.Retired,
			timestampMs: w.TimestampMs, markMs: w.MarkMs, ceilingMs: w.CeilingMs, serial: w.Serial, fromMs: w.FromMs,
		}
		n.held = append(n.held, h)
		if w.Active {
			n.activate(h)
		}
	}
	n.fillActive()
	n.log.Info().Ints64("workers", workersOf(n.held)).Msg("resumed from the journal")
}

// readJournal returns nil if there is nothing of use, and an error only for an unknown format.
func (n *Node) readJournal() (*journal, error) {
	if n.journal == nil {
		return nil, nil
	}
	data, err := n.journal.read()
	if err == nil && len(data) == 0 {
		return nil, nil
	}
	var old *journal
	if err == nil {
		old, err = parseJournal(data)
	}
	if err != nil && !errors.Is(err, ErrIncompatible) {
		n.log.Warn().Err(err).Msg("ignoring the journal, and claiming workers afresh")
		return nil, nil
	}
	return old, err
}

// saveJournal makes sure that no successor resumes from anything but the present state: it writes
// that, or else erases the journal. It needs n.mu.
func (n *Node) saveJournal() error {
	// Before the node has a cluster, the journal is still its predecessor's.
	if n.journal == nil || n.cluster.ID == "" {
		return nil
	}
	j := journal{Format: journalFormat, provenance: n.provenance(), Cluster: n.cluster, NextWorker: n.nextWorker, Lost: n.lost}
	for _, h := range n.holdings(stateActive, stateSpare) {
		j.Workers = append(j.Workers, journalWorker{
			Key: h.key, Worker: h.worker, Token: h.token, Version: h.version,
			Active: h.state == stateActive, Retired: h.retired,
			TimestampMs: h.timestampMs, MarkMs: max(h.markMs, h.grantedMs), CeilingMs: h.ceilingMs,
			Serial: h.serial, FromMs: h.fromMs,
		})
	}
	if len(j.Workers) > 0 {
		err := n.journal.write(j.encode())
		if err != nil && !n.journalBroken {
			n.log.Warn().Err(err).Msg("cannot write the journal, so a restart after a crash will need the store; check the disk")
		}
		if n.journalBroken = err != nil; err == nil {
			return nil
		}
	}
	if err := n.journal.erase(); err != nil {
		return fmt.Errorf("%w: %w", errJournalStuck, err)
	}
	return nil
}
