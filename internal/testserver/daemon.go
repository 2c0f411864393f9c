package testserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// daemon is a program that ends with its test, and can be started again. Its methods are for the test's goroutine.
type daemon struct {
	t       testing.TB
	name    string
	command func() *exec.Cmd
	log     string
	process *process // the latest run
}

// startDaemon waits for nothing. If the test fails, the end of the output is logged.
func startDaemon(t testing.TB, name string, command func() *exec.Cmd) *daemon {
	t.Helper()
	d := &daemon{t: t, name: name, command: command, log: filepath.Join(t.TempDir(), "output.log")}
	d.start()
	t.Cleanup(func() {
		d.Kill()
		if t.Failed() {
			t.Logf("%s ended its output with:\n%s", name, tail([]byte(d.Output())))
		}
	})
	return d
}

func (d *daemon) start() {
	d.t.Helper()
	log, err := os.OpenFile(d.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Fatal(err)
	}
	defer log.Close()
	cmd := d.command()
	cmd.Stdout, cmd.Stderr = log, log
	started, err := spawn(cmd)
	if err != nil {
		d.t.Fatalf("start %s: %v", d.name, err)
	}
	d.process = started
}

// Kill ends the program as kill -9 does, unless it has ended.
func (d *daemon) Kill() { d.process.kill() }

// Restart kills the program and starts it again with the same arguments.
func (d *daemon) Restart() {
	d.t.Helper()
	d.Kill()
	d.start()
}

// Ended reports whether the latest run is over.
func (d *daemon) Ended() bool { return d.process.ended() }

// Wait waits for the latest run to end, and returns an error unless it ended well.
func (d *daemon) Wait(ctx context.Context) error {
	select {
	case <-d.process.done:
		return d.process.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Output returns all that every run has printed so far, errors included.
func (d *daemon) Output() string {
	d.t.Helper()
	log, err := os.ReadFile(d.log)
	if err != nil {
		d.t.Errorf("read the output of %s: %v", d.name, err)
	}
	return string(log)
}

// PID is that of the latest run.
func (d *daemon) PID() int { return d.process.cmd.Process.Pid }

// await tries something until it works, for as long as the program runs.
func (d *daemon) await(what string, try func(context.Context) error) {
	d.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		err := try(ctx)
		cancel()
		switch {
		case err == nil:
			return
		case d.Ended():
			d.t.Fatalf("the program ended before %s: %v", what, err)
		case time.Now().After(deadline):
			d.t.Fatalf("gave up waiting until %s: %v", what, err)
		}
	}
}
