package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

var errLocked = errors.New("locked by another")

// tryLock takes the lock that guards path, until the file returned is closed or
// this process ends. The lock file is never removed: a process that had already
// opened it would go on to lock a file that nobody else can see.
func tryLock(path string) (*os.File, error) {
	f, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("set %s to a folder that you can write to: %w", cacheEnv, err)
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return f, nil
	}
	f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errLocked
	}
	return nil, fmt.Errorf("lock %s (set %s to a folder on a local disk): %w", f.Name(), cacheEnv, err)
}

// lock waits for tryLock. It polls because a blocking flock cannot be cancelled.
func lock(ctx context.Context, path string) (*os.File, error) {
	for {
		f, err := tryLock(path)
		if !errors.Is(err, errLocked) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for another test to prepare %s: %w", path, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}
