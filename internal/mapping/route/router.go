package route

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// Rule sends the tables of one pattern to the target.
type Rule struct {
	Match Pattern
	// Except leaves tables to the rules that follow.
	Except []Pattern
	// Into is the target's schema.table, with {schema}, {table} and regex groups
	// filled in. Empty keeps the source's name.
	Into string
	// ID is the retl_buffer.TABLE_ID that the rule answers to, or 0.
	ID int
	// ColumnOrder says that PK_DATA lists a key in column order, as Otter's does.
	ColumnOrder bool
	// ShardColumn is the target's column that holds a row's origin.
	ShardColumn string
	// DisjointKeys is the user's promise that no key repeats or moves between origins.
	DisjointKeys bool
	Allow        Allow
	Treatment
	Also []Copy
}

// Route is where one source table goes, with the settings of its Rule.
type Route struct {
	Into         change.TableName
	ID           int
	ColumnOrder  bool
	ShardColumn  string
	DisjointKeys bool
	Allow        Allow
	// Merges says that another table of the same server, whether or not it exists
	// yet, can go to Into by this rule or another. When in doubt it is true.
	// Names that differ only in case count as one table.
	Merges bool
	Treatment
	// Also are the routes of further copies.
	Also []Route
}

// Router holds a pipeline's rules. It is safe for concurrent use.
type Router struct {
	rules []Rule
	// renames is indexed by rule, then by alternative of its pattern, then by copy.
	renames [][][]rename
	// fenced says that the targets have the names that a cutover has given them.
	fenced bool
}

// RuleError says which rule New refused.
type RuleError struct {
	Index int    // into the rules given to New
	Key   string // the setting at fault, as a configuration file names it
	Err   error
}

func (e *RuleError) Error() string { return fmt.Sprintf("rule %d: %v", e.Index+1, e.Err) }

func (e *RuleError) Unwrap() error { return e.Err }

// New checks the rules. Its error is a *RuleError.
func New(rules []Rule) (*Router, error) {
	r := &Router{}
	for i, rule := range rules {
		if key, err := r.add(rule); err != nil {
			return nil, &RuleError{Index: i, Key: key, Err: err}
		}
	}
	return r, nil
}

func (r *Router) add(rule Rule) (faultyKey string, err error) {
	switch {
	case len(rule.Match.alternatives) == 0:
		return "match", errors.New("the rule has no pattern; add match or regex")
	case rule.ID < 0 || rule.ID > math.MaxInt32:
		return "id", fmt.Errorf("id %d is out of range; use 1 to %d", rule.ID, math.MaxInt32)
	case r.HasID(rule.ID):
		return "id", fmt.Errorf("id %d belongs to an earlier rule; give each rule its own", rule.ID)
	case utf8.RuneCountInString(rule.ShardColumn) > maxNameLength:
		return "shard_column", fmt.Errorf("shard_column is longer than MySQL's %d characters; shorten it",
			maxNameLength)
	}
	renames := make([][]rename, len(rule.Match.alternatives))
	for i, a := range rule.Match.alternatives {
		faultyKey = "into"
		for _, c := range rule.copies() {
			to, err := parseRename(c.Into, a.regex)
			if err == nil && to.sharded() != (c.Transform.ShardBy != "") {
				err = errors.New(shardPlaceholder + " and shard_by go together; " +
					"write both, as in shop.orders_" + shardPlaceholder + ", or neither")
			}
			if err != nil {
				return faultyKey, fmt.Errorf("into %.80q: %w", c.Into, err)
			}
			renames[i] = append(renames[i], to)
			faultyKey = "also"
		}
	}
	r.rules = append(r.rules, rule)
	r.renames = append(r.renames, renames)
	return "", nil
}

// Rules returns the rules in order.
func (r *Router) Rules() []Rule { return slices.Clone(r.rules) }

// HasID reports whether a rule answers to this retl_buffer.TABLE_ID.
func (r *Router) HasID(id int) bool {
	return id > 0 && slices.ContainsFunc(r.rules, func(rule Rule) bool { return rule.ID == id })
}

// Route applies the first rule that matches. It looks at every rule to decide
// Merges, so keep the result for each table rather than asking for each row.
func (r *Router) Route(name change.TableName) (Route, bool) {
	rule, targets := r.first(name)
	if rule == nil {
		return Route{}, false
	}
	var routes []Route
	for i, c := range rule.copies() {
		routes = append(routes, Route{
			Into:         r.stored(targets[i]),
			ID:           rule.ID,
			ColumnOrder:  rule.ColumnOrder,
			ShardColumn:  rule.ShardColumn,
			DisjointKeys: rule.DisjointKeys,
			Allow:        rule.Allow,
			Merges:       r.merges(name, targets[i]),
			Treatment:    c.Treatment,
		})
	}
	if len(routes) > 1 {
		routes[0].Also = routes[1:]
	}
	return routes[0], true
}

// first returns the rule that takes a table, and where each of its copies goes.
func (r *Router) first(name change.TableName) (_ *Rule, targets []change.TableName) {
	for i := range r.rules {
		rule := &r.rules[i]
		found := rule.Match.find(name)
		if found < 0 {
			continue
		}
		matched := rule.Match.alternatives[found]
		if !matched.admits(name) || rule.excepts(name) {
			continue
		}
		for _, to := range r.renames[i][found] {
			targets = append(targets, to.apply(matched.capture(name)))
		}
		return rule, targets
	}
	return nil, nil
}

func (r Rule) excepts(name change.TableName) bool {
	return slices.ContainsFunc(r.Except, func(p Pattern) bool { return p.Matches(name) })
}

// Check refuses a target that New could not foresee, because placeholders
// spelled it. Call it before the first write to Into.
func (r Route) Check() error {
	if reserved(r.Into.Schema) {
		return fault.Errorf("the target %s is in a reserved schema; "+
			"change the rule's into, or leave the table out with except", r.Into)
	}
	for _, name := range []string{r.Into.Schema, r.Into.Name} {
		if name == "" || utf8.RuneCountInString(name) > maxNameLength {
			return fault.Errorf("the target %s has a name that is empty or longer than %d characters; "+
				"change the rule's into, or leave the table out with except", r.Into, maxNameLength)
		}
	}
	return nil
}
