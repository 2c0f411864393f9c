package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/endpoint"
)

// guard lets in requests that have the token. With no token set it lets in this
// machine's programs, but not a page that a browser here has loaded from elsewhere.
func guard(token endpoint.Secret) func(http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token.Reveal()))
	crossOrigin := http.NewCrossOriginProtection()
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			have := sha256.Sum256([]byte(strings.TrimSpace(offered)))
			switch {
			case r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
				next.ServeHTTP(w, r)
			case token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(have[:], want[:]) == 0):
				w.Header().Set("WWW-Authenticate", "Bearer")
				problem(w, http.StatusUnauthorized, "the token is missing or wrong: send Authorization: Bearer TOKEN, or set FREEDOOR_TOKEN")
			case token == "" && !loopback(r.Host):
				problem(w, http.StatusForbidden, "with no token set, the API answers only to localhost or a loopback address: use one, or set a token")
			case crossOrigin.Check(r) != nil:
				problem(w, http.StatusForbidden, "a page from another origin may not call the API")
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

func loopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// assumeJSON lets `curl -d` do without a Content-Type header.
func assumeJSON(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
			r.Header.Set("Content-Type", "application/json")
		}
		next.ServeHTTP(w, r)
	})
}

// problem answers as huma does, for a request that never reaches it.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // the client may have gone
}
