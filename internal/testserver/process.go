package testserver

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// process is a child that cannot outlive us, nor can any child of its own.
//
// It joins the process group of a watchdog: a shell that reads a pipe from us
// and kills the group when the pipe closes, as it does however we end. Linux's
// parent-death signal would not do: macOS lacks it, it fires when the starting
// thread ends, and it misses grandchildren.
type process struct {
	cmd  *exec.Cmd
	done chan struct{} // closed once the child has ended and its group is killed
	err  error         // how it ended; read only after done
}

func spawn(cmd *exec.Cmd) (*process, error) {
	watchdog := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a watchdog: %w", err)
	}
	killGroup := func() {
		lifeline.Close()
		_ = watchdog.Wait() // It always dies of its own signal.
	}

	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, watchdog.Process.Pid
	if cmd.Cancel != nil {
		// Killing the child alone would leave its children holding its output open.
		cmd.Cancel = lifeline.Close
	}
	if err := cmd.Start(); err != nil {
		killGroup()
		return nil, err
	}
	p := &process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		killGroup()
		close(p.done)
	}()
	return p, nil
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// signal ignores failure, which means that the process has already ended.
func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// run runs cmd to its end and returns all that it printed.
func run(cmd *exec.Cmd) (string, error) {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	p, err := spawn(cmd)
	if err == nil {
		<-p.done
		err = p.err
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, tail(out.Bytes()))
	}
	return out.String(), nil
}

// tail returns as much of the end of a log as suits an error message.
func tail(log []byte) string {
	const keep = 20
	var lines []string
	for line := range strings.Lines(string(log)) {
		// MySQL 5.7 buries the cause under a note for each plugin that it shuts down.
		if !strings.Contains(line, "[Note]") {
			lines = append(lines, line)
		}
	}
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-keep):], ""))
}

// endedError reports a server that ended when it should have been starting.
func endedError(how string, log []byte) error {
	return fmt.Errorf("the server ended (%s); check Options.Args against the end of its log:\n%s", how, tail(log))
}
