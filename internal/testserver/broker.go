package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// smallJVM makes a JVM start soon and leave the machine to the test.
var smallJVM = []string{"-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// jvmFor gives a benchmark's server its full speed.
func jvmFor(t testing.TB) []string {
	if _, measured := t.(*testing.B); measured {
		return []string{"-Xmx2g", "-XX:+UseParallelGC"}
	}
	return slices.Clone(smallJVM)
}

// reserve returns a slot that lasts as long as the test.
func reserve(t testing.TB) *slot {
	t.Helper()
	s, err := claimSlot()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.free(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *slot) addr() string { return net.JoinHostPort(loopback, strconv.Itoa(s.port)) }

// write saves lines as a file of the slot, and returns its path.
func (s *slot) write(t testing.TB, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// certify makes a certificate for the loopback address that is its own authority. Both results are PEM text.
func certify(t testing.TB) (certificate, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test broker"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(signErr, err); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}
