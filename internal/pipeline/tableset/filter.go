package tableset

import (
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
	"github.com/freedoor/freedoor/retl"
)

// maxRemembered bounds the table names that a filter remembers. Some applications create tables without end.
const maxRemembered = 100_000

// Follows returns a test for the tables whose rows the follower must decode. The follower calls it for every rows
// event, from one goroutine.
func Follows(p config.Pipeline, source config.Source) func(change.TableName) bool {
	known := map[change.TableName]bool{
		retl.BufferTable:    true,
		retl.WatermarkTable: !source.ReadOnly,
		twoway.MarkTable:    p.TwoWay.On(),
		twoway.NoteTable:    p.TwoWay.On(),
	}
	return func(name change.TableName) bool {
		if followed, found := known[name]; found {
			return followed
		}
		_, routed := p.Router.Route(name)
		followed := routed || p.Router.IsLookupTable(name)
		if len(known) < maxRemembered {
			known[name] = followed
		}
		return followed
	}
}

// Resyncable returns a test for the tables whose copies hold only the present rows, so that a resync makes up for
// any changes that they have missed.
func Resyncable(p config.Pipeline) func(change.TableName) bool {
	return func(name change.TableName) bool {
		to, routed := p.Router.Route(name)
		if !routed || p.To.TakesMessages() || p.TwoWay.On() || p.Router.IsLookupTable(name) {
			return false
		}
		return !to.Evicts() && !slices.ContainsFunc(to.Copies(), route.Route.Keeps)
	}
}

// SharesWrites returns a test for the tables among which the sink passes a change on, from a MERGE table to its part
// or back. Only a MySQL sink does so, and it must see each change to both.
func SharesWrites(p config.Pipeline) func(change.TableName) bool {
	return func(name change.TableName) bool {
		to, routed := p.Router.Route(name)
		return routed && !to.Transformed() && p.To.IsMySQL() && !p.TwoWay.On() && !p.Router.IsLookupTable(name)
	}
}

// Sensitive returns a test for the tables whose rows have values that some copy must not get.
// That includes a table which is followed only for its cascades, or as a lookup table.
func Sensitive(router *route.Router) func(*change.Table) bool {
	return func(table *change.Table) bool {
		if table.Name.Schema == change.RetlSchema {
			return false
		}
		to, routed := router.Route(table.Name)
		hides := func(c route.Route) bool { return c.Layout.Evict || c.Transform.HidesAny(table) }
		return !routed || slices.ContainsFunc(to.Copies(), hides)
	}
}
