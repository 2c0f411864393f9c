package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/mapping/route"
)

func readPipelines(n *node, s servers) ([]Pipeline, error) {
	if n.kind != list || len(n.children) == 0 {
		return nil, n.errorf("expected a list of pipelines; start each with a dash, as in - name: orders")
	}
	var pipelines []Pipeline
	for _, item := range n.children {
		p, err := readPipeline(item, s)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(pipelines, func(other Pipeline) bool { return strings.EqualFold(other.Name, p.Name) }) {
			return nil, item.get("name").errorf("an earlier pipeline is called %s too, ignoring case; rename one",
				p.Name)
		}
		conflicts := func(other Pipeline) bool { return sameDestination(other.To, p.To) }
		if i := slices.IndexFunc(pipelines, conflicts); i >= 0 {
			return nil, item.get("to").errorf("pipeline %s serves the destination %s too; "+
				"join the two, or give this one a target with another path", pipelines[i].Name, p.To.Canal.Destination)
		}
		if err := checkTwoWay(item.get("two_way"), p, pipelines); err != nil {
			return nil, err
		}
		pipelines = append(pipelines, p)
	}
	return pipelines, checkRenames(n.children, pipelines)
}

func readPipeline(n *node, s servers) (p Pipeline, err error) {
	var defaults route.Rule
	p.TrashRetention = defaultTrashRetention
	err = n.read(keys{
		"name":            text(&p.Name, parseName),
		"renamed_from":    text(&p.RenamedFrom, parseName),
		"from":            texts(&p.From, s.sources.find),
		"to":              text(&p.To, s.targets.find),
		"key_order":       text(&defaults.ColumnOrder, parseKeyOrder),
		"door_delete":     text(&p.DoorDeleteAlways, parseDoorDelete),
		"ddl":             text(&p.DDL, parseDDL),
		"on_error":        text(&p.OnError, parseOnError),
		"sync_mode":       text(&defaults.Fields, parseSyncMode),
		"allow":           nested(&defaults.Allow, readAllow),
		"two_way":         nested(&p.TwoWay, readTwoWay),
		"max_deletes":     text(&p.MaxDeletes, parseMaxDeletes),
		"trash_retention": text(&p.TrashRetention, parseTrashRetention),
		"max_workers":     text(&p.MaxWorkers, parseMaxWorkers),
		"spot_checks":     text(&p.NoSpotChecks, parseSwitchedOff),
		"follow":          text(&p.NoFollow, parseNoFollow),
		"lag_wait":        text(&p.LagWait, parseDuration),
		"assume_lag":      text(&p.AssumedLag, parseAssumedLag),
		"ignore_replicas": text(&p.IgnoreReplicas, parseBool),
		"tables":          later,
	}, "name", "from", "to", "tables")
	if err != nil {
		return p, err
	}
	if len(p.From) == 0 {
		return p, n.get("from").errorf("the list is empty; name one or more of %s", listKeys(s.sources))
	}
	for i, source := range p.From {
		if slices.ContainsFunc(p.From[:i], func(other Source) bool { return other.Name == source.Name }) {
			return p, n.get("from").errorf("%s is listed twice; remove one", source.Name)
		}
	}
	if err := checkOnError(p); err != nil {
		return p, n.get("on_error").errorf("%v", err)
	}
	if err := checkCopy(n, defaults.Treatment, p.To.Kind); err != nil {
		return p, err
	}
	p.Router, err = readTables(n.get("tables"), defaults, p.To.Kind)
	if err != nil {
		return p, err
	}
	if err := checkFollow(p); err != nil {
		return p, cmp.Or(n.get("follow"), n).errorf("%v", err)
	}
	return p, nil
}

// parseSwitchedOff is for a setting that is true by default.
func parseSwitchedOff(value string) (bool, error) {
	on, err := parseBool(value)
	return !on, err
}

func readTables(n *node, defaults route.Rule, to TargetKind) (*route.Router, error) {
	items := n.items()
	if len(items) == 0 {
		return nil, n.errorf("the list is empty; add a pattern, as in - shop.*")
	}
	rules := make([]route.Rule, len(items))
	for i, item := range items {
		rules[i] = defaults
		if err := readRule(item, &rules[i], to); err != nil {
			return nil, err
		}
	}
	router, err := route.New(rules)
	if refused, ok := errors.AsType[*route.RuleError](err); ok {
		at := items[refused.Index]
		if value := at.get(refused.Key); value != nil {
			at = value
		}
		return nil, lineError(at.file, at.line, refused.Err.Error())
	}
	return router, err
}

func readRule(n *node, rule *route.Rule, to TargetKind) error {
	if n.kind == scalar {
		return text(&rule.Match, route.Glob)(n)
	}
	parseExcept := route.Glob
	if n.get("regex") != nil {
		parseExcept = route.Regex
	}
	if n.count("match", "regex") > 1 {
		return n.errorf("the rule has both match and regex; keep one, or start a new rule with a dash")
	}
	defaults := rule.Treatment
	known := keys{
		"also":          later,
		"match":         text(&rule.Match, route.Glob),
		"regex":         text(&rule.Match, route.Regex),
		"except":        texts(&rule.Except, parseExcept),
		"id":            text(&rule.ID, parseID),
		"key_order":     text(&rule.ColumnOrder, parseKeyOrder),
		"shard_column":  text(&rule.ShardColumn, nonEmpty),
		"disjoint_keys": text(&rule.DisjointKeys, parseBool),
		"allow":         nested(&rule.Allow, readAllow),
	}
	maps.Copy(known, copyKeys(&rule.Into, &rule.Treatment, to))
	if err := n.read(known); err != nil {
		return err
	}
	if err := readAlso(n.get("also"), rule, defaults, to); err != nil {
		return err
	}
	return checkCopy(n, rule.Treatment, to)
}
