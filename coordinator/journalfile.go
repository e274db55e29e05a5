package coordinator

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/firn-id/firn/coordinator/internal/lockfile"
)

const (
	// journalsPerName bounds how many live nodes may share one name and one data folder.
	journalsPerName = 64
	maxJournalBytes = 1 << 20
)

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// journalFile is a journalStorage under an exclusive lock, which the kernel drops when the process
// dies. Getting the lock is the proof that the last writer is gone.
type journalFile struct {
	file     *os.File
	identity string
}

// openJournalFile locks the first of the name's numbered journals that no live process holds.
func openJournalFile(dataDir, name string) (*journalFile, error) {
	dir := filepath.Join(dataDir, "journals")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The hash tells apart names that look alike once they are fit for a file system.
	sum := sha256.Sum256([]byte(name))
	base := fmt.Sprintf("%.64s-%x", unsafeInFileName.ReplaceAllString(name, "_"), sum[:4])
	for number := range journalsPerName {
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%s.%d", base, number)), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		j := &journalFile{file: file}
		if j.identity, err = lockfile.Lock(file); err == nil && j.stillLinked() {
			return j, nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, lockfile.ErrLocked) {
			return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
		}
	}
	return nil, fmt.Errorf("%d live nodes in %s have this name already", journalsPerName, dir)
}

func (j *journalFile) stamp() string { return j.identity }

func (j *journalFile) read() ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(j.file, 0, maxJournalBytes))
}

func (j *journalFile) write(data []byte) error {
	_, err := j.file.WriteAt(data, 0)
	return err
}

// erase truncates by preference: that works on a full disk, reaches a file that was moved, and
// lets writing start again later.
func (j *journalFile) erase() error {
	err := j.file.Truncate(0)
	if err != nil && j.stillLinked() {
		_ = os.Remove(j.file.Name())
	}
	if err != nil && lockfile.HasNoLinks(j.file) {
		return nil
	}
	return err
}

// close drops the lock, and leaves no empty file behind.
func (j *journalFile) close() {
	if info, err := j.file.Stat(); err == nil && info.Size() == 0 && j.stillLinked() {
		_ = os.Remove(j.file.Name())
	}
	_ = j.file.Close()
}

// stillLinked reports whether the file's path still leads to it.
func (j *journalFile) stillLinked() bool {
	open, openErr := j.file.Stat()
	named, namedErr := os.Stat(j.file.Name())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}
