package testserver

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestInstallOnceInParallel(t *testing.T) {
	t.Setenv(cacheEnv, t.TempDir())
	var installs atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			dir, err := installOnce(t.Context(), "x", func(dir string) error {
				installs.Add(1)
				time.Sleep(50 * time.Millisecond)
				return os.MkdirAll(filepath.Join(dir, "bin"), 0o700)
			})
			if err != nil || !exists(filepath.Join(dir, "bin")) {
				t.Errorf("installOnce = %q, %v; want a whole installation", dir, err)
			}
		})
	}
	wg.Wait()
	if n := installs.Load(); n != 1 {
		t.Errorf("installed %d times, want once", n)
	}
}

func TestInterruptedInstallIsRedone(t *testing.T) {
	cache := t.TempDir()
	t.Setenv(cacheEnv, cache)
	if err := os.MkdirAll(filepath.Join(cache, "servers", "x", "half"), 0o700); err != nil {
		t.Fatal(err)
	}
	errRedone := errors.New("redone")
	_, err := installOnce(t.Context(), "x", func(dir string) error {
		if exists(dir) {
			t.Error("the half-made installation is still there")
		}
		return errRedone
	})
	if !errors.Is(err, errRedone) {
		t.Errorf("installOnce = %v, want %v", err, errRedone)
	}
}
