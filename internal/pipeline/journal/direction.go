package journal

import (
	"fmt"
	"maps"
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
	if err := j.checkSettings(p); err != nil {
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
			WritesReplica:    true, // It has been written to all along, and has no setting that could allow it.
		}
	}
	if j.Last.Fence == ByRename {
		directed.Router = directed.Router.Fenced()
	}
	directed.From[0].Start = startAt(j.Last.To.Start)
	directed.From[0].EqualAtStart = true
	return directed, nil
}

// ends returns the servers of a switch as the settings call them, with the names of the tables on the source.
// toTarget says which way it goes.
func (s Switch) ends(toTarget bool) (source, target Server, tables []change.TableName) {
	for _, m := range s.From[0].Moves {
		if toTarget {
			tables = append(tables, m.From)
		} else {
			tables = append(tables, m.To)
		}
	}
	if toTarget {
		return s.From[0].Server, s.To.Server, tables
	}
	return s.To.Server, s.From[0].Server, tables
}

func routesAny(router *route.Router, tables []change.TableName) bool {
	return slices.ContainsFunc(tables, func(table change.TableName) bool {
		_, routed := router.Route(table)
		return routed
	})
}

// checkSettings refuses those that are no longer the cutover's. A user who turns them round by hand would have the
// old side copied over the live one. A server may get another address, but under the default name that is more likely
// another pipeline, which would be sent this one's rows.
func (j Journal) checkSettings(p config.Pipeline) error {
	source, target, tables := j.Last.ends(j.Live() == Target)
	if len(p.From) == 1 && p.To.IsMySQL() && !p.TwoWay.On() && !p.NoFollow && routesAny(p.Router, tables) {
		from, to := at(p.From[0], source).Addr, p.To.Endpoint.Addr
		same := from == source.Address && to == target.Address
		swapped := source.Address != target.Address && (from == target.Address || to == source.Address)
		if same || !swapped && !p.Unnamed {
			return nil
		}
	}
	const format = "pipeline %s has been cut over, and its settings no longer take those tables from %s to %s. " +
		"Cure: put them back, since freedoor turns the pipeline round by itself; or give a new pipeline another name"
	if p.Unnamed {
		const rename = ". If a server has a new address, add --name %[1]s"
		return fmt.Errorf(format+rename, p.Name, source.Address, target.Address)
	}
	return fmt.Errorf(format, p.Name, source.Address, target.Address)
}

// CheckOthers refuses a pipeline that would copy what another name's cutover has moved, or is moving. It would leave
// that cutover without a holder, or copy the old side over the live one. stored is as for Of.
func CheckOthers(p config.Pipeline, stored map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		j, _ := Parse(stored[name]) // Its own pipeline reports one that cannot be read.
		if strings.EqualFold(name, p.Name) || strings.EqualFold(name, p.RenamedFrom) || !j.claims(p) {
			continue
		}
		const format = "these tables belong to the cutover of pipeline %s, in which the %s is live. " +
			"Cure: if this is that pipeline, give it `renamed_from: %[1]s` (--renamed-from %[1]s). To forget " +
			"that cutover, run this in the state database: DELETE FROM retl.retl_cutover WHERE pipeline = '%[1]s';"
		return fmt.Errorf(format, name, j.Live())
	}
	return nil
}

// claims reports whether a pipeline copies some of the cutover's tables between its servers. A finished cutover
// claims them only if it has left stale ones under their names.
func (j Journal) claims(p config.Pipeline) bool {
	made, toTarget := j.Last, j.Live() == Target
	if j.Undecided() {
		made, toTarget = j.Next, !toTarget
	}
	leftStale := j.Live() == Target && made.Fence == NoFence
	if j.Switches == 0 && !j.Undecided() || j.Finished && !leftStale {
		return false
	}
	source, target, tables := made.ends(toTarget)
	isSource := func(s config.Source) bool { return at(s, source).Addr == source.Address }
	return p.To.Endpoint.Addr == target.Address && slices.ContainsFunc(p.From, isSource) && routesAny(p.Router, tables)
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
