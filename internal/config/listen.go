package config

import (
	"cmp"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/freedoor/freedoor/internal/endpoint"
)

var errNoToken = errors.New("other machines can reach this address, so the API needs a token; set FREEDOOR_TOKEN, or listen on " + DefaultListen)

func parseListen(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(value, "/@ ") {
		return "", errors.New("this is not host:port; write one like " + DefaultListen + ", or :8080 for every interface")
	}
	return value, nil
}

func parseToken(value string) (endpoint.Secret, error) { return endpoint.Secret(value), nil }

// settleToken falls back to the environment, and refuses an open API on the network.
func (c *Config) settleToken() error {
	// Trimmed because HTTP trims a header, and files of secrets end in a newline.
	c.Token = cmp.Or(c.Token, endpoint.Secret(strings.TrimSpace(os.Getenv("FREEDOOR_TOKEN"))))
	host, _, _ := net.SplitHostPort(c.Listen)
	if c.Token == "" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return errNoToken
	}
	return nil
}
