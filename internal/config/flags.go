package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

// Flags holds the flags of run and doctor as typed. Empty means not given.
type Flags struct {
	Source, Target, State string
	Name, RenamedFrom     string
	ReadOnly              string
	Listen, Token         string
	TLSCert, TLSKey       string
	AuditRetention        string
	RejectRetention       string
	// Tables and Except are globs. One item may hold several, separated by commas.
	Tables, Except []string
	Into, KeyOrder string
	DDL, OnError   string
	MaxDeletes     string
	TrashRetention string
	SpotChecks     string
	MaxWorkers     string
	// These are for a target that another tool writes.
	Follow, LagWait, AssumeLag, IgnoreReplicas string
	// Allow is losses, separated by commas.
	Allow []string
	// Start is file:position, a GTID set or a time.
	Start string
	// Stateless is for a command that has no state database, and so needs no State.
	Stateless bool
}

// FromFlags makes one pipeline, by default "default", from "source" to "target".
func FromFlags(f Flags) (*Config, error) {
	c := &Config{
		Listen:          DefaultListen,
		AuditRetention:  defaultAuditRetention,
		RejectRetention: defaultRejectRetention,
		Token:           endpoint.Secret(strings.TrimSpace(f.Token)),
	}
	source, target := Source{Name: "source", ReceiptRetention: defaultReceiptRetention}, Target{}
	rule := route.Rule{Into: strings.TrimSpace(f.Into)}
	p := Pipeline{Name: "default", Unnamed: strings.TrimSpace(f.Name) == ""}
	p.TrashRetention = defaultTrashRetention
	var tables []route.Pattern
	sourceURL := findURL("--source", f.Source, "FREEDOOR_SOURCE")
	targetURL := findURL("--target", f.Target, "FREEDOOR_TARGET")
	stateURL := findURL("--state", f.State, "FREEDOOR_STATE")
	err := cmp.Or(
		sourceURL.require(),
		targetURL.require(),
		requireFlag("--tables", strings.Join(f.Tables, ""), "'shop.*'"),
		parseFlag(sourceURL.origin, sourceURL.text, &source.Endpoint, endpoint.Parse),
		parseFlag(targetURL.origin, targetURL.text, &target, parseTarget),
		parseFlag(stateURL.origin, stateURL.text, &c.State, endpoint.Parse),
		parseFlag("--listen", f.Listen, &c.Listen, parseListen),
		parseFlag("--tls-cert", f.TLSCert, &c.TLS.Cert, nonEmpty),
		parseFlag("--tls-key", f.TLSKey, &c.TLS.Key, nonEmpty),
		parseFlag("--audit-retention", f.AuditRetention, &c.AuditRetention, parseDuration),
		parseFlag("--reject-retention", f.RejectRetention, &c.RejectRetention, parseDuration),
		parseFlag("--name", f.Name, &p.Name, parseName),
		parseFlag("--renamed-from", f.RenamedFrom, &p.RenamedFrom, parseName),
		parseFlag("--read-only", f.ReadOnly, &source.ReadOnly, source.setReadOnly),
		parseFlag("--start", f.Start, &source.Start, parseStart),
		parseFlag("--key-order", f.KeyOrder, &rule.ColumnOrder, parseKeyOrder),
		parseFlag("--ddl", f.DDL, &p.DDL, parseDDL),
		parseFlag("--on-error", f.OnError, &p.OnError, parseOnError),
		parseFlag("--max-deletes", f.MaxDeletes, &p.MaxDeletes, parseMaxDeletes),
		parseFlag("--trash-retention", f.TrashRetention, &p.TrashRetention, parseTrashRetention),
		parseFlag("--max-workers", f.MaxWorkers, &p.MaxWorkers, parseMaxWorkers),
		parseFlag("--spot-checks", f.SpotChecks, &p.NoSpotChecks, parseSwitchedOff),
		parseFlag("--follow", f.Follow, &p.NoFollow, parseNoFollow),
		parseFlag("--lag-wait", f.LagWait, &p.LagWait, parseDuration),
		parseFlag("--assume-lag", f.AssumeLag, &p.AssumedLag, parseAssumedLag),
		parseFlag("--ignore-replicas", f.IgnoreReplicas, &p.IgnoreReplicas, parseBool),
		parseFlag("--allow", strings.Join(f.Allow, ","), &rule.Allow, parseAllowFlag),
		parseGlobFlag("--tables", f.Tables, &tables),
		parseGlobFlag("--except", f.Except, &rule.Except),
	)
	if err != nil {
		return nil, err
	}
	if isOneOf(p.RenamedFrom, p.Name) {
		return nil, errors.New("--renamed-from is the pipeline's present name; give the new one with --name")
	}
	if err := target.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", targetURL.origin, err)
	}
	target.Name = "target"
	if target.Kind != ToMySQL && c.State.Addr == "" && !f.Stateless {
		return nil, errors.New("--state is missing; the target is no MySQL server, " +
			"so set FREEDOOR_STATE or --state to the URL of one for freedoor's own tables, which may be the source")
	}
	if err := c.resolveToken(); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if err := c.resolveReadToken(); err != nil {
		return nil, fmt.Errorf("%s: %w", readTokenVariable, err)
	}
	if _, err := c.TLS.Config(""); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	rules := make([]route.Rule, len(tables))
	for i, pattern := range tables {
		rules[i] = rule
		rules[i].Match = pattern
	}
	router, err := route.New(rules)
	if refused, ok := errors.AsType[*route.RuleError](err); ok {
		// Into is all that New can refuse here, and its message starts with "into".
		return nil, fmt.Errorf("--%w", refused.Err)
	}
	if err != nil {
		return nil, err
	}
	c.State = cmp.Or(c.State, target.Endpoint)
	p.From = []Source{source}
	p.To = target
	p.Router = router
	if err := checkOnError(p); err != nil {
		return nil, fmt.Errorf("--on-error: %w", err)
	}
	if err := checkFollow(p); err != nil {
		return nil, fmt.Errorf("--follow: %w", err)
	}
	c.Pipelines = []Pipeline{p}
	return c, nil
}

func requireFlag(name, value, example string) error {
	if strings.Trim(value, ", \t\r\n") == "" {
		return fmt.Errorf("%s is missing; add %s %s, or use -c with a configuration file", name, name, example)
	}
	return nil
}

func parseFlag[T any](name, value string, into *T, parse func(string) (T, error)) (err error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return nil
	}
	*into, err = parse(value)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// listItem runs to the next comma outside backticks.
var listItem = regexp.MustCompile("(?:`[^`]*`|[^,])+")

func parseGlobFlag(name string, lists []string, into *[]route.Pattern) error {
	for _, list := range lists {
		for _, item := range listItem.FindAllString(list, -1) {
			if strings.TrimSpace(item) == "" {
				continue
			}
			pattern, err := route.Glob(item)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			*into = append(*into, pattern)
		}
	}
	return nil
}
