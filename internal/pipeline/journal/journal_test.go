package journal

import (
	"strings"
	"testing"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/testserver/golden"
)

func name(text string) change.TableName {
	schema, table, _ := strings.Cut(text, ".")
	return change.TableName{Schema: schema, Name: table}
}

// settings copy shop.* into store.*, and crm.users into store.people.
func settings(t *testing.T) config.Pipeline {
	t.Helper()
	router, err := route.New([]route.Rule{
		{Match: route.Exact(name("crm.users")), Into: "store.people"},
		{Match: route.Schema("shop"), Into: "store.*"},
	})
	if err != nil {
		t.Fatal(err)
	}
	p := config.Pipeline{Name: "p", From: []config.Source{{Name: "a"}}, Router: router}
	p.From[0].Endpoint.Addr = "old:3306"
	p.To = config.Target{Name: "t", Kind: config.ToMySQL}
	p.To.Endpoint.Addr = "new:3306"
	return p
}

func switched() Journal {
	moves := []Move{{name("crm.users"), name("store.people")}, {name("shop.orders"), name("store.orders")}}
	triggers := []objects.Trigger{{Name: "noted", Table: name("shop.orders")}}
	last := Switch{
		Fence:   ByRename,
		Reverse: true,
		From:    []Old{{Server: Server{"a", "old:3306"}, Moves: moves, Triggers: triggers}},
		To: New{
			Server: Server{"t", "new:3306"},
			Others: []change.TableName{name("store.own")},
			Start:  change.Position{File: "binlog.000007", Offset: 400},
		},
		Hooks: []string{"app"},
		At:    time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC),
		Pause: 300 * time.Millisecond,
	}
	return Journal{Token: "T0KEN", Switches: 1, Last: last, Since: last.At}
}

func TestASwitchTurnsThePipelineRound(t *testing.T) {
	p, err := switched().Direct(settings(t))
	if err != nil {
		t.Fatal(err)
	}
	from := p.From[0]
	if from.Endpoint.Addr != "new:3306" || p.To.Endpoint.Addr != "old:3306" || from.Start.Position != 400 {
		t.Errorf("it copies from %+v to %+v", from, p.To)
	}
	for table, want := range map[string]string{
		"store.orders":                     "shop._orders_fenced",
		"store.people":                     "crm._users_fenced",
		"store.later":                      "shop._later_fenced",
		"store." + strings.Repeat("x", 64): "shop._" + strings.Repeat("x", 39) + "_7ce10097_fenced",
		"store.own":                        ".",
		"store._orders_fenced":             ".",
		"shop.orders":                      ".",
	} {
		if got, _ := p.Router.Route(name(table)); got.Into.String() != want {
			t.Errorf("%s goes to %s, want %s", table, got.Into, want)
		}
	}
}

func TestSwappedSettingsAreRefused(t *testing.T) {
	p := settings(t)
	p.From[0].Endpoint, p.To.Endpoint = p.To.Endpoint, p.From[0].Endpoint
	if _, err := switched().Direct(p); err == nil {
		t.Error("the old side would be copied over the live one")
	}
}

func TestTheStoredFormStays(t *testing.T) {
	j := switched()
	j.Next = Switch{Fence: NoFence, To: New{Fenced: true, Triggers: j.Last.From[0].Triggers}}
	j.Step = Opening
	j.Finished = true
	j.Ended = []string{"a"}
	j.Error = "why"
	j.Untold = j.Last.Hooks
	golden.Check(t, "journal.golden", j.Text()+"\n")
}
