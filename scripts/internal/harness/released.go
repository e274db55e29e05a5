//go:build unix

package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// UsesReleased reports whether HARNESS_USE_RELEASED is 1. [Build] then compiles the last release
// instead of the working tree, to show that a new test fails without the change that it tests.
func UsesReleased() bool { return os.Getenv("HARNESS_USE_RELEASED") == "1" }

// BuildReleased is [Build] for the last release: the commit that .ci/released names.
func BuildReleased(ctx context.Context, dir string) (Binary, error) {
	source, err := releasedSource(ctx)
	if err != nil {
		return "", err
	}
	return compile(ctx, source, filepath.Join(dir, "firn-released"))
}

// releasedSource returns a folder with the release's files. Its path depends only on the commit,
// so that later builds come from the build cache.
func releasedSource(ctx context.Context) (string, error) {
	goMod, err := goCommand(ctx, nil, "env", "GOMOD")
	if err != nil {
		return "", err
	}
	repository := filepath.Dir(goMod)
	named, err := os.ReadFile(filepath.Join(repository, ".ci", "released"))
	if err != nil {
		return "", err
	}
	commit := strings.TrimSpace(string(named))
	source := filepath.Join(cacheDir(), "source-"+commit)
	if exists(source) {
		return source, nil
	}

	if err := os.MkdirAll(cacheDir(), 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(cacheDir(), "source-draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	archive := filepath.Join(draft, "source.tar")
	if output, err := exec.CommandContext(ctx, "git", "-C", repository, "archive", "--prefix=files/", "-o", archive, commit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot read the released commit %s; if this clone is shallow, run `git fetch --unshallow`: %w\n%s", commit, err, output)
	}
	if output, err := exec.CommandContext(ctx, "tar", "-x", "-f", archive, "-C", draft).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpacking the released commit: %w\n%s", err, output)
	}
	// The rename fails if another test run got there first, which is as good.
	if err := os.Rename(filepath.Join(draft, "files"), source); err != nil && !exists(source) {
		return "", err
	}
	return source, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
