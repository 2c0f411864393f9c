package readiness

import (
	"fmt"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/objects"
)

// A trigger keeps its definer, as whom it runs. This file checks that freedoor may create it so, and that it can run.

// checkTriggerGrants is about the privileges on the whole server that moving any trigger takes.
func checkTriggerGrants(f *facts, s *source, r *Result) {
	triggers := s.movingTriggers()
	if len(triggers) == 0 {
		return
	}
	sides := []*server{&f.target.server}
	if f.Reverse { // they are dropped from the source, and come back to it
		sides = append(sides, &s.server)
	}
	for _, side := range sides {
		for _, privilege := range side.lacksForTriggers(triggers) {
			const cause = "on %s, the user lacks %s, which it needs to create the triggers"
			r.fail(fault.Textf(cause, side.title, privilege), side.grantGlobal(privilege))
		}
	}
	for _, side := range []*server{&s.server, &f.target.server} {
		if !side.grants.HasGlobal("SELECT") {
			const cause = "on %s, the user cannot see the accounts and routines that the triggers need"
			r.fail(fault.Textf(cause, side.title), side.grantGlobal("SELECT"))
		}
	}
}

func (s *server) lacksForTriggers(triggers []objects.Trigger) (lacking []string) {
	// The first of these is the narrowest that the server has.
	setsDefiner := []string{"SUPER"}
	switch version := s.variables.Version(); {
	case s.variables.MariaDB() && version >= 100502:
		setsDefiner = []string{"SET USER"}
	case s.variables.MariaDB():
	case version >= 80200:
		setsDefiner = []string{"SET_ANY_DEFINER", "SUPER"}
	case version >= 80000:
		setsDefiner = []string{"SET_USER_ID", "SUPER"}
	}
	foreign := func(t objects.Trigger) bool { return t.Definer != s.account }
	if slices.ContainsFunc(triggers, foreign) && !s.grants.HasGlobal(setsDefiner...) {
		lacking = append(lacking, setsDefiner[0])
	}
	if !s.trustsTriggers && !s.grants.HasGlobal("SUPER") {
		lacking = append(lacking, "SUPER")
	}
	hasSystemUsers := !s.variables.MariaDB() && s.variables.Version() >= 80016
	bySystemUser := func(t objects.Trigger) bool { return s.accounts[t.Definer].HasGlobal("SYSTEM_USER") }
	if hasSystemUsers && slices.ContainsFunc(triggers, bySystemUser) && !s.grants.HasGlobal("SYSTEM_USER") {
		lacking = append(lacking, "SYSTEM_USER")
	}
	return slices.Compact(lacking)
}

func checkDefiner(f *facts, s *source, t objects.Trigger, r *Result) {
	if f.target.accounts == nil || t.Definer == "" {
		return
	}
	account := grants.Account(t.Definer)
	held, exists := f.target.accounts[t.Definer]
	if !exists {
		r.fail(fault.Textf("triggers run as %s, and the target has no such account", account),
			fault.Textf("create it on the target; the list of objects has its SQL"))
		return
	}
	if len(held.Roles) > 0 { // which may give it anything
		return
	}
	uses := append(s.usesOf(t), objects.Use{ID: table(t.Table), Privilege: "TRIGGER"})
	for _, use := range uses {
		on := s.translator.Name(use.ID)
		// What the definer does without on the source, as by grants on columns, it does not need.
		needed := s.accounts == nil || s.accounts[t.Definer].Has(use.Privilege, use.TableName) ||
			len(s.accounts[t.Definer].Roles) > 0
		if needed && !held.Has(use.Privilege, on.TableName) {
			const cause = "triggers run as %s, which lacks %s on %s on the target"
			grant := fmt.Sprintf("GRANT %s ON %s.* TO %s;", use.Privilege, change.QuoteName(on.Schema), account)
			r.fail(fault.Textf(cause, account, use.Privilege, on.TableName), onServer(&f.target.server, grant))
		}
	}
}
