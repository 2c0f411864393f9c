package integration

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// commandLine returns what ps shows of a service.
func (s *service) commandLine() string {
	s.t.Helper()
	pid := strconv.Itoa(s.process.Process.Pid)
	shown, err := os.ReadFile("/proc/" + pid + "/cmdline")
	if err != nil {
		shown, err = exec.Command("ps", "-ww", "-o", "command=", "-p", pid).Output()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return string(shown)
}

func TestServersMayBeNamedInTheEnvironment(t *testing.T) {
	source, target := pair(t)
	store := sharedServer(t, "second")
	source.exec(plainTable)
	s := newService(t)
	s.args = []string{"--listen", s.address, "--tables", "shop.*"}
	t.Setenv("FREEDOOR_TARGET", target.URL())
	t.Setenv("FREEDOOR_STATE", store.URL())
	t.Setenv("FREEDOOR_SOURCE", "mysql://sync:hunter2@127.0.0.1:0")
	if out := s.refused(append([]string{"doctor"}, s.args...), "FREEDOOR_SOURCE: the port"); strings.Contains(out, "hunter2") {
		t.Errorf("the password is shown: %s", out)
	}
	s.must(append([]string{"doctor", "--source", source.URL()}, s.args...)...) // the flag wins

	t.Setenv("FREEDOOR_SOURCE", source.URL())
	s.start()
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
	store.expect("SELECT COUNT(*) > 0 FROM retl.retl_table_history", "1")
}

func TestAPasswordInAFlagIsHiddenFromPs(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := newService(t)
	s.args = []string{"--source", source.URL(), "--target=" + target.DSN(), "--listen", s.address, "--tables", "shop.*"}
	shown := s.start().commandLine()
	mentions(t, shown, source.Addr(), target.Addr(), "shop.*")
	for _, db := range []*server{source, target} {
		if password := db.login("%[2]s")[0]; strings.Contains(shown, password) {
			t.Errorf("ps shows a password: %q", shown)
		}
	}
}
