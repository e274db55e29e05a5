package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/firn-id/firn/coordinator/internal/lockfile"
)

// maxNotes bounds the notes in one data folder, and so the live processes that share it.
const maxNotes = 256

// noteFile is a Notebook at <data folder>/notes/<number>. Its lock is on a second file, as a rewrite
// replaces the first.
type noteFile struct {
	path string
	lock *os.File
	file *os.File // nil before the first Replace
}

// openNoteFile locks the note that suits a process best, among those that no live process holds:
// one of its name, or else one of its store's address, or else an empty one. So a node finds its note
// after a change of either, and notes do not pile up where names change at every start.
func openNoteFile(dataDir, name, job, address string) (*noteFile, error) {
	dir := filepath.Join(dataDir, "notes")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var numbers [4][]int // by how well they suit
	for number := range maxNotes {
		data, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(number)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		n, _, _, err := parseNote(data)
		switch mine, here := n.Name == name && n.Job == job, n.Address == address && n.Job == job; {
		case err != nil:
			return nil, err
		case mine && here:
			numbers[0] = append(numbers[0], number)
		case mine:
			numbers[1] = append(numbers[1], number)
		case here:
			numbers[2] = append(numbers[2], number)
		case n.Holder == "":
			numbers[3] = append(numbers[3], number)
		}
	}
	for _, suited := range numbers {
		for _, number := range suited {
			f, err := lockNoteFile(filepath.Join(dir, fmt.Sprint(number)))
			if !errors.Is(err, lockfile.ErrLocked) {
				return f, err
			}
		}
	}
	return nil, fmt.Errorf("%s has %d notes of other nodes; delete those of nodes that are gone for good", dir, maxNotes)
}

func lockNoteFile(path string) (*noteFile, error) {
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := lockfile.Lock(lock); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &noteFile{path: path, lock: lock}, nil
}

func (f *noteFile) Boot() string { return lockfile.BootID() }

func (f *noteFile) Read() ([]byte, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (f *noteFile) Append(data []byte, sync bool) error {
	if _, err := f.file.Write(data); err != nil || !sync {
		return err
	}
	return f.file.Sync()
}

func (f *noteFile) Replace(data []byte) error {
	draft, err := os.OpenFile(f.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_ = f.file.Close() // all that it had is in data
	f.file = draft
	if err = f.Append(data, true); err == nil {
		err = os.Rename(draft.Name(), f.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return f.syncFolder()
}

func (f *noteFile) Erase() error {
	if err := os.Remove(f.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.syncFolder()
}

func (f *noteFile) syncFolder() error {
	folder, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (f *noteFile) Close() {
	_ = f.file.Close() // the last write was synced
	_ = f.lock.Close()
}
