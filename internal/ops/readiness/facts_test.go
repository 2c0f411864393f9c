package readiness

import (
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
)

func name(text string) change.TableName {
	schema, table, _ := strings.Cut(text, ".")
	return change.TableName{Schema: schema, Name: table}
}

func definition(table string) *change.Table {
	return &change.Table{Name: name(table), Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: "varchar", Length: 9, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"},
		{Name: "body", Type: "blob"},
	}}
}

func readyServer(title fault.Text, tables ...string) server {
	var ids []objects.ID
	for _, each := range tables {
		ids = append(ids, table(name(each)))
	}
	all := grants.Parse("GRANT ALL PRIVILEGES ON *.* TO `sync`@`%`")
	charsets := catalog.Charsets{CharsetOf: map[string]string{"utf8mb4_bin": "utf8mb4", "latin1_bin": "latin1"}}
	return server{
		title:      title,
		variables:  mysqlconn.Server{"version": "8.4.2", "read_only": "OFF", "log_bin": "ON", "binlog_format": "ROW"},
		account:    "sync@%",
		grants:     all,
		accounts:   map[string]grants.List{"sync@%": all},
		inventory:  objects.NewInventory(catalog.Server{Version: 80402, Charsets: charsets}, ids...),
		collations: map[string]string{"shop": "utf8mb4_bin", "copy": "utf8mb4_bin"},
	}
}

// readyFacts pass every check. shop.t moves to copy.t, and shop.stays does not.
func readyFacts() *facts {
	given := Source{Name: "a", DB: &sqlx.DB{}, State: "running", Tables: []sink.Mapping{
		{Source: definition("shop.t"), Route: route.Route{Into: name("copy.t")}},
	}}
	return &facts{
		Input: Input{
			Pipeline: config.Pipeline{
				Name: "p", From: []config.Source{{Name: "a"}}, To: config.Target{Kind: config.ToMySQL},
			},
			Sources: []Source{given},
			Fence:   true,
			Reverse: true,
		},
		target: &target{
			server:  readyServer(fault.Textf("the target"), "copy.t"),
			tables:  map[change.TableName]*change.Table{name("copy.t"): definition("copy.t")},
			foreign: foreignWrites{whole: true},
		},
		sources:  []*source{{Source: given, server: readyServer(fault.Textf("the source a"), "shop.t", "shop.stays")}},
		lastJobs: []state.LastJob{{Source: "a", Schema: "shop", Name: "t", Kind: job.Verification}},
	}
}

// example is a change to readyFacts, and what a check then says.
type example struct {
	edit  func(*facts, *source)
	state State
	want  string
}

func (e example) report() Report {
	f := readyFacts()
	s := f.sources[0]
	e.edit(f, s)
	if !unread(f) {
		names := map[change.TableName]change.TableName{}
		for _, m := range s.Tables {
			names[m.Source.Name] = m.Into
		}
		s.translator = objects.NewTranslator(s.inventory.Server, f.target.inventory.Server, names)
		s.findDependencies()
		f.objects = listObjects(f)
	}
	return judge(f)
}

func expect(t *testing.T, check string, examples ...example) {
	t.Helper()
	for i, e := range append(examples, example{edit: func(*facts, *source) {}, state: OK}) {
		var got Result
		for _, result := range e.report().Checks {
			if result.Name == check {
				got = result
			}
		}
		var text string
		for _, p := range got.Problems {
			text += p.Cause.English + ". Cure: " + p.Cure.English + "\n"
		}
		if got.State != e.state || !strings.Contains(text, e.want) {
			t.Errorf("example %d is %s, want %s with %q:\n%s", i, got.State, e.state, e.want, text)
		}
	}
}
