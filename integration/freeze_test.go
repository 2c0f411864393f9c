package integration

import (
	"syscall"
	"testing"
)

// freeze stops a child process, and returns when all its threads have stopped.
// On a busy machine some run on for tens of milliseconds after the signal.
func freeze(t testing.TB, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("process %d has not stopped: status %#x, error %v", pid, status, err)
	}
}

// freeze keeps the process from doing more until thaw or kill.
func (s *service) freeze() { freeze(s.t, s.process.Process.Pid) }

func (s *service) thaw() {
	s.t.Helper()
	if err := s.process.Process.Signal(syscall.SIGCONT); err != nil {
		s.t.Fatal(err)
	}
}
