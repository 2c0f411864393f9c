package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/sink"
)

func addTrigger(s *source, table, body string) *objects.Trigger {
	code := objects.Code{Text: body, Definer: "sync@%"}
	s.Triggers = append(s.Triggers, objects.Trigger{Name: "g", Table: name(table), When: "BEFORE INSERT", Code: code})
	return &s.Triggers[len(s.Triggers)-1]
}

func TestCheckTriggers(t *testing.T) {
	expect(t, "triggers",
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1")
		}, OK, ""},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "DELETE FROM stays")
		}, Failed, "would fail there. Cure: add shop.stays to the pipeline"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "CALL p()")
		}, Failed, "uses shop.p, which the target lacks"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.stays", "DELETE FROM t")
		}, Failed, "stays with its table, and uses shop.t"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.stays", "CALL p()")
			addProgram(s, objects.Procedure, "shop.p", "UPDATE t SET id = 1")
		}, Failed, "stays with its table, and uses shop.t"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.hidden = 1")
		}, Failed, "the column hidden, which copy.t lacks"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1")
			s.Tables[0].Mode = route.Audit
		}, Failed, "no one table"},
		example{func(f *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1")
			f.target.triggers = []objects.Trigger{{Name: "g", Table: name("copy.other")}}
		}, Failed, "taken on the target by one of copy.other"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1")
			s.Tables = append(s.Tables, sink.Mapping{Source: definition("shop.u"), Route: s.Tables[0].Route})
		}, Failed, "shop.u has other triggers"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "BEGIN DECLARE v CHAR(1); END").SchemaCollation = "latin1_bin"
		}, Failed, "ALTER DATABASE `copy` COLLATE `latin1_bin`"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1").Definer = "app@%"
		}, Failed, "run as `app`@`%`, and the target has no such account"},
		example{func(f *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1").Definer = "app@%"
			s.accounts["app@%"], f.target.accounts["app@%"] = s.grants, grants.List{}
		}, Failed, "GRANT TRIGGER ON `copy`.* TO `app`@`%`"},
		example{func(f *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1").Definer = "app@%"
			f.target.grants = grants.List{}
		}, Failed, "GRANT SET_ANY_DEFINER ON *.*"},
		example{func(_ *facts, s *source) {
			addTrigger(s, "shop.t", "SET NEW.id = 1")
			s.grants = grants.List{}
		}, Failed, "on the source a, GRANT SUPER ON *.*"},
	)
}
