package testserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	const ownerEnv = "TESTSERVER_PLAY_OWNER"
	if os.Getenv(ownerEnv) != "" {
		s := New(t, Options{})
		fmt.Println(s.Addr(), s.slot.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	// Not spawn: its watchdog would hide a server that had none of its own.
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), ownerEnv+"=1")
	owner.Stderr = os.Stderr
	if _, err := owner.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, err := owner.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	said := bufio.NewReader(out)
	line, _ := said.ReadString('\n')
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	if !strings.HasPrefix(addr, loopback) {
		rest, _ := io.ReadAll(said)
		t.Fatalf("the owner started no server: %s%s", line, rest)
	}
	if !listening(addr) || !exists(dir) {
		t.Fatalf("no server at %s in %s", addr, dir)
	}

	if err := owner.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	wantError(t, owner.Wait(), "killed")
	eventually(t, "the server has ended", func() bool { return !listening(addr) })
	eventually(t, "a later start has removed its data", func() bool {
		s, err := claimSlot()
		if err == nil {
			err = s.free()
		}
		if err != nil {
			t.Fatal(err)
		}
		return !exists(dir)
	})
}

func TestCancelEndsGrandchildren(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	began := time.Now()
	// run cannot return while the sleep holds its output open.
	_, err := run(exec.CommandContext(ctx, "/bin/sh", "-c", "sleep 20 & wait"))
	wantError(t, err, "killed")
	if took := time.Since(began); took > 15*time.Second {
		t.Errorf("run returned after %s", took)
	}
}
