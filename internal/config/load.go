package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/freedoor/freedoor/internal/config/endpoint"
)

const maxFileSize = 256 << 10

// Load reads a configuration file. An error about its content is a *FileError, which quotes no line of the file.
func Load(path string) (*Config, error) {
	source, err := ReadText(path, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w; give -c the path of a YAML file", err)
	}
	if len(source) > maxFileSize {
		message := fmt.Sprintf("the file is larger than %d KiB; "+
			"check the path, or use patterns in place of lists of tables", maxFileSize>>10)
		return nil, &FileError{File: path, Message: message}
	}
	// The lexer miscounts lines that end in CRLF.
	body, err := parseDocument(path, strings.ReplaceAll(source, "\r\n", "\n"))
	if err != nil {
		return nil, err
	}
	root, err := buildTree(path, body)
	if err != nil {
		return nil, err
	}
	return readConfig(root)
}

// ReadText returns a file as UTF-8, also one that a byte order mark shows to be UTF-16.
// It stops one byte past a limit, so a longer result means that the file is too large.
func ReadText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	return string(content), err
}

func readConfig(root *node) (*Config, error) {
	c := &Config{Listen: DefaultListen, AuditRetention: defaultAuditRetention, RejectRetention: defaultRejectRetention}
	var s servers
	err := root.read(keys{
		"listen":           text(&c.Listen, parseListen),
		"token":            text(&c.Token, parseToken),
		"read_token":       text(&c.ReadToken, parseToken),
		"tls":              nested(&c.TLS, readCertificate),
		"audit_retention":  text(&c.AuditRetention, parseDuration),
		"reject_retention": text(&c.RejectRetention, parseDuration),
		"state":            nested(&c.State, readState),
		"sources":          named(&s.sources, readSource),
		"targets":          named(&s.targets, readTarget),
		"pipelines":        later,
		"log_format":       text(&c.JSONLogs, ParseLogFormat),
		"alerts":           later,
		"schedules":        later,
	}, "sources", "targets", "pipelines")
	if err != nil {
		return nil, err
	}
	c.Pipelines, err = readPipelines(root.get("pipelines"), s)
	if err != nil {
		return nil, err
	}
	if schedules := root.get("schedules"); schedules != nil {
		c.Schedules, err = readSchedules(schedules, c.Pipelines)
		if err != nil {
			return nil, err
		}
	}
	c.Alerts, err = readAlerts(root.get("alerts"), c.Pipelines)
	if err != nil {
		return nil, err
	}
	if root.get("state") == nil {
		c.State, err = defaultState(root.get("targets"), s.targets)
		if err != nil {
			return nil, err
		}
	}
	if err := c.resolveToken(); err != nil {
		return nil, root.get("listen").errorf("%v", err)
	}
	if err := c.resolveReadToken(); err != nil {
		if key := root.get("read_token"); key != nil {
			return nil, key.errorf("%v", err)
		}
		return nil, fmt.Errorf("%s: %w", readTokenVariable, err)
	}
	return c, nil
}

// defaultState returns the only MySQL target, which keeps freedoor's own tables if the file has no key state.
func defaultState(n *node, targets byName[Target]) (endpoint.Endpoint, error) {
	var candidates []endpoint.Endpoint
	for _, t := range targets {
		if t.Kind == ToMySQL {
			candidates = append(candidates, t.Endpoint)
		}
	}
	switch len(candidates) {
	case 0:
		return endpoint.Endpoint{}, n.errorf("none is a MySQL server, which freedoor needs for its own tables; " +
			"add the top-level key state with the URL of one, which may be the source")
	case 1:
		return candidates[0], nil
	default:
		return endpoint.Endpoint{}, n.errorf("there are several, so it is unclear which keeps freedoor's own tables; " +
			"add the top-level key state with that server's URL")
	}
}
