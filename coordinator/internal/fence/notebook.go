package fence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// compactFromBytes is how much may be appended to a note, beside its own size, before it is rewritten.
const compactFromBytes = 256 << 10

var errNoteStuck = errors.New("the note under the data folder can be neither written nor erased; mend that disk")

// Notebook is a place for one note, which no other live process is using.
type Notebook interface {
	// Boot names this boot of the host, or is "" if that cannot be known.
	Boot() string
	Read() ([]byte, error)
	// Append may write any part of the data if it fails.
	Append(data []byte, sync bool) error
	// Replace is atomic and durable.
	Replace(data []byte) error
	// Erase makes sure that no later process reads the present content.
	Erase() error
	Close()
}

// noteWriter puts the changes of all who wait for it into one write.
type noteWriter struct {
	mu sync.Mutex
	// roomBytes is how much more may be appended. The first write of a process is a whole note.
	roomBytes int
	broken    bool
	// triedAtCheckIn spaces out the tries while the note cannot be written.
	triedAtCheckIn int64
	failure        error // while the file may be behind
	closed         bool
}

// encodeEntry returns one line: a CRC-32 in hex, a space and JSON.
func encodeEntry(n note) []byte {
	body := encode(n)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

// parseNote merges the entries that are whole. The last may be torn by a crash; any other is damage.
func parseNote(data []byte) (n note, torn, damaged bool, _ error) {
	for line := range bytes.Lines(data) {
		damaged = damaged || torn
		sum, body, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
		if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) {
			torn = true
			continue
		}
		var entry note
		if err := json.Unmarshal(body, &entry); err != nil || entry.Format != format {
			return note{}, false, false, fmt.Errorf("%w: a note under the data folder has format %d and this firn knows %d; upgrade firn",
				base.ErrIncompatible, entry.Format, format)
		}
		n.merge(entry)
	}
	return n, torn, damaged || torn && n.Holder == "", nil
}

// loadNote takes over from a predecessor, if there is one.
func (w *Watch) loadNote() error {
	var old note
	var boot string
	if w.Notebook != nil {
		data, readErr := w.Notebook.Read()
		parsed, torn, damaged, err := parseNote(data)
		if err != nil {
			return err
		}
		if old, boot = parsed, w.Notebook.Boot(); damaged || readErr != nil {
			w.log.Warn().AnErr("error", readErr).Msg("the note is damaged, so this process cannot sign a fence for its predecessor")
			old.Holder, old.CheckIn = "", 0
		}
		if old.Store != "" && (torn || !old.Closed && (boot == "" || boot != old.Boot)) {
			old.Unsure = true
			for name, m := range old.Marks {
				m.UpToBound = true
				old.Marks[name] = m
			}
		}
	}
	if old.Holder == "" {
		old.Holder = w.NewID()
	}
	old.Format, old.Name, old.Job, old.Boot, old.Closed = format, w.settings.Name, w.settings.Job, boot, false
	w.notes = notes{note: old, evictableBytes: evictableBytes(old.Facts)}
	return nil
}

// flushNote makes sure that no successor signs from a note that lacks a change made before the call:
// it writes the change, or else erases the note.
func (w *Watch) flushNote() error {
	if w.Notebook == nil {
		w.locked(func() { w.notes.pending = note{} })
		return nil
	}
	out := &w.writer
	out.mu.Lock()
	defer out.mu.Unlock()
	var entry []byte
	var whole, sync bool
	w.locked(func() {
		n := &w.notes
		// Until the first check-in, the file is still the predecessor's.
		if !n.dirty || w.ownVersion == 0 || out.closed {
			return
		}
		n.Address = w.Address
		n.pending.noteHead, whole, sync = n.noteHead, n.rewrite || out.roomBytes <= 0, n.mustSync
		switch {
		case out.broken && out.triedAtCheckIn == n.CheckIn:
		case whole:
			entry, out.triedAtCheckIn = encodeEntry(n.note), n.CheckIn
		default:
			entry = encodeEntry(n.pending)
		}
		n.pending, n.dirty, n.mustSync, n.rewrite = note{}, false, false, false
	})
	if entry == nil {
		return out.failure
	}

	var err error
	if whole {
		err, out.roomBytes = w.Notebook.Replace(entry), len(entry)+compactFromBytes
	} else {
		err, out.roomBytes = w.Notebook.Append(entry, sync), out.roomBytes-len(entry)
	}
	if err != nil && !out.broken {
		w.log.Warn().Err(err).Msg("cannot write the note, so a restart could not sign a fence; check the disk")
	}
	if out.broken, out.failure = err != nil, nil; out.broken {
		out.roomBytes = 0
		if err := w.Notebook.Erase(); err != nil {
			out.failure = fmt.Errorf("%w: %w", errNoteStuck, err)
		}
	}
	return out.failure
}

// closeNote must follow the end of all grants.
func (w *Watch) closeNote() {
	if w.Notebook == nil {
		return
	}
	w.locked(func() { w.notes.Closed, w.notes.dirty, w.notes.rewrite = true, true, true })
	_ = w.flushNote() // a note that is not closed is only less exact
	w.writer.mu.Lock()
	defer w.writer.mu.Unlock()
	if !w.writer.closed {
		w.writer.closed = true
		w.Notebook.Close()
	}
}
