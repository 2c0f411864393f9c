package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// service is `freedoor run`, which a test may end and start again.
type service struct {
	stoppedAt   processPeak
	t           testing.TB
	program     string
	args        []string
	address     string
	token       string
	log         logBuffer
	raceSetting string

	process *exec.Cmd
	exited  chan struct{}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// freeAddress stays free while its service is down, though other processes run tests too.
func freeAddress(t testing.TB) string { return testserver.ReserveAddr(t) }

func newService(t testing.TB) *service {
	s := &service{t: t, program: program, address: freeAddress(t), raceSetting: watchForRaces(t)}
	t.Cleanup(func() {
		s.kill()
		if t.Failed() {
			log := s.log.String()
			t.Logf("freedoor's log:\n%s", log[max(len(log)-6000, 0):])
		}
	})
	return s
}

// withFlags prepares the flag form.
func withFlags(t testing.TB, source, target *server, flags ...string) *service {
	return withURLs(t, source.URL(), target.URL(), flags...)
}

// withURLs is withFlags for another login, or another way to a server.
func withURLs(t testing.TB, source, target string, flags ...string) *service {
	s := newService(t)
	s.args = append([]string{"--source", source, "--target", target, "--listen", s.address}, flags...)
	return s
}

// follow starts the flag form, and returns when it is ready.
func follow(t testing.TB, source, target *server, tables string, flags ...string) *service {
	t.Helper()
	return withFlags(t, source, target, append(flags, "--tables", tables)...).start()
}

// configured prepares a service with a file. Its sources are a, b and so on, and its target is t.
func configured(t testing.TB, rest string, target *server, sources ...*server) *service {
	s := newService(t)
	text := fmt.Sprintf("listen: %s\ntargets:\n  t: {url: %q}\nsources:\n", s.address, target.URL())
	for i, source := range sources {
		text += fmt.Sprintf("  %c: {url: %q}\n", 'a'+i, source.URL())
	}
	return s.withFile(text + rest)
}

func (s *service) withFile(text string) *service {
	path := filepath.Join(s.t.TempDir(), "freedoor.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.args = []string{"-c", path}
	return s
}

func (s *service) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, args...)
	cmd.Env = append(os.Environ(), s.raceSetting, "TZ=Asia/Kathmandu", "FREEDOOR_TOKEN="+s.token, "FREEDOOR_SERVER=http://"+s.address)
	return cmd
}

// launch starts the process, and waits for nothing.
func (s *service) launch() *service {
	process, exited := s.command(append([]string{"run"}, s.args...)...), make(chan struct{})
	process.Stdout, process.Stderr = &s.log, &s.log
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.process, s.exited = process, exited
	return s
}

// start returns once every stream is following.
func (s *service) start() *service {
	s.t.Helper()
	return s.launch().await("/readyz")
}

func (s *service) await(path string) *service {
	s.t.Helper()
	eventually(s.t, path+" answers 200", func() bool {
		select {
		case <-s.exited:
			s.t.Fatalf("freedoor ended with %v", s.process.ProcessState)
		default:
		}
		response, err := (&http.Client{Timeout: time.Second}).Get("http://" + s.address + path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s
}

func (s *service) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
	}
}

// stop ends the process with SIGTERM, which it must take well.
func (s *service) stop() {
	s.t.Helper()
	s.stoppedAt = peakOf(s.process.Process.Pid)
	_ = s.process.Process.Signal(syscall.SIGTERM)
	if <-s.exited; !s.process.ProcessState.Success() {
		s.t.Errorf("after SIGTERM: %v", s.process.ProcessState)
	}
}

// peakMiB is the most resident memory that the process had. It must have ended.
// On Linux, that of a process which was not stopped is never below what the test process had when it started it.
func (s *service) peakMiB() int {
	if s.stoppedAt.pid == s.process.Process.Pid && s.stoppedAt.kib > 0 {
		return s.stoppedAt.kib >> 10
	}
	peak := int(s.process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10)
	if runtime.GOOS == "darwin" {
		peak >>= 10
	}
	return peak
}

// processPeak is the most resident memory that a process has had so far. It is 0 after its end, or without /proc.
type processPeak struct{ pid, kib int }

func peakOf(pid int) processPeak {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(peak, &kib)
	return processPeak{pid: pid, kib: kib}
}

// cli runs a command of the program, and returns all it printed and its exit code.
func (s *service) cli(args ...string) (string, int) {
	s.t.Helper()
	cmd := s.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// must runs a command that is to succeed.
func (s *service) must(args ...string) string {
	s.t.Helper()
	out, code := s.cli(args...)
	if code != 0 {
		s.t.Fatalf("freedoor %s: exit code %d\n%s", strings.Join(args, " "), code, out)
	}
	return out
}

// refused runs a command that is to end with code 2 and mention each of want.
func (s *service) refused(args []string, want ...string) string {
	s.t.Helper()
	out, code := s.cli(args...)
	if code != 2 {
		s.t.Errorf("freedoor %s: exit code %d, want 2\n%s", args[0], code, out)
	}
	mentions(s.t, out, want...)
	return out
}

// refusesToRun is refused for the service itself.
func (s *service) refusesToRun(want ...string) {
	s.t.Helper()
	select {
	case <-s.launch().exited:
	case <-time.After(time.Minute):
		s.t.Fatal("freedoor runs")
	}
	if code := s.process.ProcessState.ExitCode(); code != 2 {
		s.t.Errorf("exit code %d, want 2", code)
	}
	mentions(s.t, s.log.String(), want...)
}

func (s *service) wait() {
	s.t.Helper()
	s.must("wait", "--timeout", "5m")
}

// stopsWith expects the pipeline to be stopped, with an error that mentions each of want.
func (s *service) stopsWith(want ...string) {
	s.t.Helper()
	s.refused([]string{"wait"}, append(want, "is stopped", "Cure: ")...)
	if state := s.status().State; state != "stopped" {
		s.t.Errorf("the state is %s, want stopped", state)
	}
}

func mentions(t testing.TB, text string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// call sends a request with headers given as name, value, name, value.
func (s *service) call(method, path, body string, headers ...string) answer {
	s.t.Helper()
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d does
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

// decoded expects a status, and decodes the body.
func decoded[T any](t testing.TB, a answer, status int) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil || a.status != status {
		t.Fatalf("status %d, want %d (%v): %s", a.status, status, err, a.body)
	}
	return value
}

// problem expects an RFC 9457 problem that mentions each of want.
func (a answer) problem(t testing.TB, status int, want ...string) {
	t.Helper()
	if kind := a.header.Get("Content-Type"); a.status != status || kind != "application/problem+json" {
		t.Errorf("status %d as %s, want a problem with %d: %s", a.status, kind, status, a.body)
	}
	mentions(t, a.body, want...)
}

type page[T any] struct {
	Items []T
	Next  *string
}

type pipelineStatus struct {
	Name, State, Error string
	LagSeconds         float64 `json:"lag_seconds"`
	Sources            []struct {
		WaitingKeys int `json:"waiting_keys"`
		Workers     int
		Position    struct {
			File, GTID string
			Offset     int
			ByGTID     bool `json:"by_gtid"`
		}
	}
}

func (s *service) status() pipelineStatus {
	s.t.Helper()
	return decoded[page[pipelineStatus]](s.t, s.call("GET", "/v1/pipelines", ""), 200).Items[0]
}

type reject struct {
	BufferID                    int `json:"buffer_id"`
	Table, Key, Reason, Message string
}

func (s *service) rejects() []reject {
	s.t.Helper()
	return decoded[page[reject]](s.t, s.call("GET", "/v1/rejects?limit=1000", ""), 200).Items
}

// expectRejects compares each reject's reason, table and key, in any order.
func (s *service) expectRejects(want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.rejects() {
		got = append(got, strings.TrimSpace(r.Reason+" "+r.Table+" "+r.Key))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Errorf("rejects\n got: %q\nwant: %q\n%+v", got, want, s.rejects())
	}
}
