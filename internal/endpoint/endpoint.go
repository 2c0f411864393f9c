// Package endpoint says where a MySQL server is and how to log in to it. It
// opens no connection.
package endpoint

import (
	"crypto/tls"
	"net"
)

// Endpoint is a server and an account on it.
type Endpoint struct {
	// Addr is host:port, or the path of a socket.
	Addr string
	// Network is "tcp" or "unix".
	Network  string
	User     string
	Password Secret
	// TLS is nil for a connection in the clear. Copies of an Endpoint share it,
	// so clone it before changing it.
	TLS *tls.Config
}

// String returns user@addr.
func (e Endpoint) String() string { return e.User + "@" + e.Addr }

// MarshalText keeps the TLS settings, which may hold a private key, out of JSON
// and logs.
func (e Endpoint) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// Host is the name that the server's certificate is expected to carry.
func (e Endpoint) Host() string {
	host, _, err := net.SplitHostPort(e.Addr)
	if err != nil || e.Network == "unix" {
		return "localhost"
	}
	return host
}
