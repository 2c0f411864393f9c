package testserver

import (
	"fmt"
	"os/exec"
	"testing"
)

// Java is a JVM that ends with its test. Its methods are for the test's goroutine.
type Java struct{ *daemon }

// StartJava runs java in the test's working directory. args are the JVM's options,
// then a main class or a .java file, then its arguments. It waits for nothing. If
// the test fails, the end of the output is logged.
func StartJava(t testing.TB, classpath string, args ...string) *Java {
	t.Helper()
	java := findJava(t)
	return &Java{startDaemon(t, fmt.Sprintf("java %q", args), func() *exec.Cmd {
		return exec.Command(java, append([]string{"-cp", classpath}, args...)...)
	})}
}

func findJava(t testing.TB) string {
	t.Helper()
	java, err := exec.LookPath("java")
	if err != nil {
		t.Fatalf("install a JDK of version 17 or later: %v", err)
	}
	return java
}
