package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/idlist"
)

// maxSettingsFileBytes leaves room for a bundle of all the public certificate authorities.
const maxSettingsFileBytes = 1 << 20

// readSettingsFile returns a small text file as UTF-8 with LF line ends. Its errors leave out the
// path, where a secret may have been given by mistake.
func readSettingsFile(path string) (string, error) {
	if _, err := parseText(path); err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case err != nil && strings.Contains(path, "://"):
		return "", errors.New("want the path of a local file, not a URL")
	case err != nil:
		return "", cannotRead(err)
	case !info.Mode().IsRegular():
		return "", errors.New("want a file, not a folder, pipe or device")
	case info.Size() > maxSettingsFileBytes:
		return "", errors.New("the file is larger than 1 MiB: check that it is the right one")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", cannotRead(err)
	}
	defer file.Close()
	decoded, err := idlist.OpenText(io.LimitReader(file, maxSettingsFileBytes))
	if err != nil {
		return "", errors.New("the file is not plain text")
	}
	text, err := io.ReadAll(decoded)
	if err != nil {
		return "", cannotRead(err)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), nil
}

func cannotRead(err error) error {
	return fmt.Errorf("cannot read the file: %w", cmp.Or(errors.Unwrap(err), err))
}
