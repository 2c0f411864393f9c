package integration

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/testserver"
)

// serverWithCiphers starts a MySQL 5.7 that has an RSA certificate, and only these ciphers.
func serverWithCiphers(t *testing.T, ciphers string) *server {
	args := append([]string{"--ssl-cipher=" + ciphers}, thrifty...)
	stock := ownServer(t, testserver.Options{Version: "5.7", Args: args})
	if _, err := stock.CAFile(); err == nil { // as in a container, which could not read the test's files
		return stock
	}
	stock.close()
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "test server"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	args = append(args,
		"--ssl-cert="+write("cert.pem", "CERTIFICATE", signed),
		"--ssl-key="+write("key.pem", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(private)),
	)
	if err != nil {
		t.Fatal(err)
	}
	return ownServer(t, testserver.Options{Version: "5.7", Args: args})
}

// The copy is within one server, by a user who is let in only with TLS.
func TestAServerWithOnlyRSAKeyExchangeIsEncryptedByDefault(t *testing.T) {
	db := serverWithCiphers(t, "AES256-SHA")
	db.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1)")
	url := account(t, db, "REQUIRE SSL")
	db.exec("GRANT ALL ON *.* TO sync")
	s := withURLs(t, url, url, "--tables", "shop.*", "--into", "copy.*").start()
	mentions(t, s.must(append([]string{"doctor"}, s.args...)...), "is encrypted with TLSv1")
	db.exec("INSERT INTO shop.t VALUES (2, 2)")
	db.ask("shop.t", "I", "1")
	s.wait()
	expectRowsIn(t, db, db, "shop.t", "copy.t")
	s.stop()

	plain := syncURL(db.Addr()) + "?tls=false"
	withURLs(t, plain, plain, "--tables", "shop.*").refusesToRun("Access denied")
}

func TestAFailedHandshakeIsNamedAndNeverFallsBack(t *testing.T) {
	// Go has no DHE, so the two sides share no cipher.
	source, target := serverWithCiphers(t, "DHE-RSA-AES256-SHA"), sharedServer(t, "target")
	source.exec(plainTable)
	s := withFlags(t, source, target, "--tables", "shop.*")
	out := s.refused(append([]string{"doctor"}, s.args...), "the TLS handshake with "+source.Addr()+" failed", "?tls=false")
	if strings.Contains(out, "correct the host") {
		t.Errorf("the host is blamed:\n%s", out)
	}

	s = followOver(t, source.URL()+"?tls=false", target.URL(), "shop.*")
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}

func TestAServerWithoutTLSIsFollowedUnlessTLSIsDemanded(t *testing.T) {
	source := ownServer(t, testserver.Options{Version: "8.4", Args: append([]string{"--tls-version="}, thrifty...)})
	target := sharedServer(t, "target")
	source.exec(plainTable)
	withURLs(t, source.URL()+"?tls=skip-verify", target.URL(), "--tables", "shop.*").refusesToRun("does not support TLS")

	s := followOver(t, source.URL()+"?tls=preferred", target.URL(), "shop.*")
	mentions(t, s.must(append([]string{"doctor"}, s.args...)...), "the connection is not encrypted")
	source.exec("INSERT INTO shop.t VALUES (1, 1)")
	s.wait()
	expectEqual(t, source, target, "shop.t")
}
