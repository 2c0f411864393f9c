package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

// Direct returns the settings under which a pipeline copies from the live side to the other, from where the last
// switch left off. After an error they are the user's own, and the pipeline must not run.
func (j Journal) Direct(p config.Pipeline) (config.Pipeline, error) {
	if j.Switches == 0 || j.Finished {
		return p, nil
	}
	if err := j.checkServers(p); err != nil {
		return p, err
	}
	directed := p
	directed.From = slices.Clone(p.From)
	if j.Live() == Target {
		router, err := j.Last.ReverseRouter(p.Router)
		if err != nil {
			return p, err
		}
		source := p.From[0]
		directed.Router = router
		directed.To = config.Target{Name: source.Name, Kind: config.ToMySQL}
		directed.To.Endpoint = at(source, j.Last.From[0].Server)
		directed.From[0] = config.Source{
			Name:             j.Last.To.Name, // The stream's records are under it, whatever the settings say now.
			Endpoint:         p.To.Endpoint,
			BufferRetention:  source.BufferRetention,
			ReceiptRetention: source.ReceiptRetention,
		}
	}
	if j.Last.Fence == ByRename {
		directed.Router = directed.Router.Fenced()
	}
	directed.From[0].Start = startAt(j.Last.To.Start)
	directed.From[0].EqualAtStart = true
	return directed, nil
}

// checkServers refuses settings that are no longer those of the cutover. A user who turns them round by hand would
// have the old side copied over the live one.
func (j Journal) checkServers(p config.Pipeline) error {
	source, target := j.Last.From[0].Server, j.Last.To.Server
	if j.Live() == Source {
		source, target = target, source
	}
	if len(p.From) == 1 && p.To.IsMySQL() && !p.TwoWay.On() && !p.NoFollow {
		swapped := p.From[0].Endpoint.Addr == target.Address || p.To.Endpoint.Addr == source.Address
		if !swapped || source.Address == target.Address {
			return nil
		}
	}
	const format = "pipeline %s has been cut over, and its settings no longer go from %s to %s. " +
		"Cure: put them back, since freedoor turns the pipeline round by itself; or give a new pipeline another name"
	return fmt.Errorf(format, p.Name, source.Address, target.Address)
}

// Endpoint returns the way to a server of one side.
func Endpoint(p config.Pipeline, side Side, server Server) (endpoint.Endpoint, error) {
	if side == Target {
		return p.To.Endpoint, nil
	}
	for _, source := range p.From {
		if strings.EqualFold(source.Name, server.Name) || len(p.From) == 1 && source.Endpoint.Addr == server.Address {
			return at(source, server), nil
		}
	}
	return endpoint.Endpoint{}, fmt.Errorf("pipeline %s no longer has the source %s. Cure: put it back", p.Name,
		server.Name)
}

// at returns the one of a source's servers that a switch has used.
func at(source config.Source, used Server) endpoint.Endpoint {
	for _, standby := range source.Standby {
		if standby.Addr == used.Address {
			return standby
		}
	}
	return source.Endpoint
}

func startAt(position change.Position) config.Start {
	if position.ByGTID && position.GTID != "" {
		return config.Start{GTID: position.GTID}
	}
	return config.Start{File: position.File, Position: position.Offset}
}

// ReverseRouter sends each moved table back to where it came from. If forward takes a schema's new tables, it sends
// those back too.
func (s Switch) ReverseRouter(forward *route.Router) (*route.Router, error) {
	moves := s.From[0].Moves
	wholeSchemas := s.schemaRules(forward)
	wide, err := route.New(wholeSchemas)
	if err != nil {
		return nil, err
	}
	var single []route.Rule
	for _, m := range moves {
		there, _ := forward.Route(m.From)
		back, routed := wide.Route(m.To)
		if routed && back.Into == m.From && back.Allow == there.Allow {
			continue
		}
		rule := route.Rule{Match: route.Exact(m.To), Allow: there.Allow, ColumnOrder: there.ColumnOrder}
		if m.From != m.To {
			rule.Into = m.From.Quoted()
		}
		single = append(single, rule)
	}
	return route.New(append(single, wholeSchemas...))
}

// schemaRules has a rule for each schema whose new tables forward would copy under their own names.
func (s Switch) schemaRules(forward *route.Router) (rules []route.Rule) {
	const newTable = "any_new_table"
	seen := map[string]bool{}
	for _, m := range s.From[0].Moves {
		there, routed := forward.Route(change.TableName{Schema: m.From.Schema, Name: newTable})
		if !routed || there.Into.Name != newTable || seen[m.To.Schema] {
			continue
		}
		if !strings.EqualFold(there.Into.Schema, m.To.Schema) {
			continue
		}
		seen[m.To.Schema] = true
		rule := route.Rule{
			Match:       route.Schema(m.To.Schema),
			Into:        change.QuoteName(m.From.Schema) + ".*",
			Allow:       there.Allow,
			ColumnOrder: there.ColumnOrder,
		}
		for _, other := range s.To.Others {
			if other.Schema == m.To.Schema {
				rule.Except = append(rule.Except, route.Exact(other))
			}
		}
		for _, own := range forward.Rules() {
			rule.Except = append(rule.Except, own.Except...)
		}
		rules = append(rules, rule)
	}
	return rules
}
