//go:build unix

// Package harness runs real firn processes on loopback, and does to them what the world does: it
// stops, kills and freezes them, and steps their clocks.
package harness

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// steppedNow is added to package time. It wraps the function from which time.Now reads the clocks.
//
//go:embed steppednow.go.txt
var steppedNow []byte

// Binary is the path of a firn whose wall clock can be stepped from outside.
type Binary string

// Build compiles firn into dir, from the module that holds the working directory. The product has
// no clock hook: the standard library's time.Now is patched for this build alone. The first build
// on a machine therefore compiles every dependency, and later ones come from the build cache.
func Build(ctx context.Context, dir string) (Binary, error) {
	if UsesReleased() {
		return BuildReleased(ctx, dir)
	}
	return compile(ctx, ".", filepath.Join(dir, "firn"))
}

// compile builds the module that holds the folder source.
func compile(ctx context.Context, source, binary string) (Binary, error) {
	goRoot, err := goCommand(ctx, nil, "env", "GOROOT")
	if err != nil {
		return "", err
	}
	overlay, goRoot, err := writeOverlay(goRoot)
	if err != nil {
		return "", fmt.Errorf("patching time.Now: %w", err)
	}
	_, err = goCommand(ctx, []string{"GOROOT=" + goRoot, "CGO_ENABLED=0"},
		"-C", source, "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, "github.com/firn-id/firn/cmd/firn")
	return Binary(binary), err
}

func goCommand(ctx context.Context, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Env, command.Stderr = append(os.Environ(), env...), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// writeOverlay returns an overlay file and the GOROOT to use it with. That is a link to the real
// one, because go refuses to overlay a toolchain that it downloaded into the module cache. Both
// paths depend only on the toolchain and the patch, which keeps the build cache warm.
func writeOverlay(goRoot string) (overlay, linkedRoot string, err error) {
	const timeFile = "src/time/time.go"
	source, err := os.ReadFile(filepath.Join(goRoot, timeFile))
	if err != nil {
		return "", "", err
	}
	const head = "func Now() Time {\n\tsec, nsec, mono := "
	before, after, found := bytes.Cut(source, []byte(head+"runtimeNow()"))
	if !found {
		return "", "", errors.New("it no longer starts by calling runtimeNow")
	}
	patched := fmt.Appendf(nil, "%s%ssteppedNow()%s", before, head, after)

	digest := sha256.Sum256(fmt.Append(nil, goRoot, string(patched), string(steppedNow)))
	dir := filepath.Join(cacheDir(), fmt.Sprintf("%x", digest[:8]))
	overlay, linkedRoot = filepath.Join(dir, "overlay.json"), filepath.Join(dir, "goroot")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", "", err
	}
	if err := os.Symlink(goRoot, linkedRoot); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", "", err
	}
	patchedFile, addedFile := filepath.Join(dir, "time.go"), filepath.Join(dir, "steppednow.go")
	index, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(linkedRoot, timeFile):                 patchedFile,
		filepath.Join(linkedRoot, "src/time/steppednow.go"): addedFile,
	}})
	return overlay, linkedRoot, errors.Join(err,
		replaceFile(patchedFile, patched), replaceFile(addedFile, steppedNow), replaceFile(overlay, index))
}

// cacheDir holds what is kept from one run to the next.
func cacheDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "firn-harness")
}

// replaceFile is atomic, as another build may be reading the file.
func replaceFile(path string, content []byte) error {
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
