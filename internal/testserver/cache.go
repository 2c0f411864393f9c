package testserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const cacheEnv = "FREEDOOR_TEST_CACHE"

// cacheDir returns the absolute path of a folder in the cache, having made it.
func cacheDir(name string) (string, error) {
	root := os.Getenv(cacheEnv)
	if root == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache folder: set %s: %w", cacheEnv, err)
		}
		root = filepath.Join(user, "freedoor")
	}
	dir, err := filepath.Abs(filepath.Join(root, name))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("set %s to a folder that you can write to: %w", cacheEnv, err)
	}
	return dir, nil
}

// installOnce returns the folder of a named installation, calling install to
// make it unless some process already has. A conda prefix cannot be moved, so
// it is built in place, and a marker rather than a rename says that it is whole.
func installOnce(ctx context.Context, name string, install func(dir string) error) (string, error) {
	servers, err := cacheDir("servers")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(servers, name)
	held, err := lock(ctx, dir)
	if err != nil {
		return "", err
	}
	defer held.Close()

	marker := filepath.Join(dir, ".installed")
	if exists(marker) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := install(dir); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}

// announce explains a wait that happens once per machine.
func announce(what string) { fmt.Fprintln(os.Stderr, "testserver:", what) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// glob is filepath.Glob for a pattern under dir, whose own name is no pattern.
func glob(dir, pattern string) ([]string, error) {
	matches, err := fs.Glob(os.DirFS(dir), pattern)
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches, err
}
