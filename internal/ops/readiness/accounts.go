package readiness

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/objects"
)

// This file lists the accounts that use the tables, and their grants. It reads no password, not even as a hash.

// schemaPrivileges are those that every server can grant on a schema.
var schemaPrivileges = []string{
	"ALL PRIVILEGES", "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "REFERENCES", "INDEX", "ALTER",
	"CREATE TEMPORARY TABLES", "LOCK TABLES", "EXECUTE", "CREATE VIEW", "SHOW VIEW", "CREATE ROUTINE", "ALTER ROUTINE",
	"EVENT", "TRIGGER",
}

// need is a privilege that an account is to have on the target.
type need struct {
	privilege string
	on        objects.ID
	grantable bool
	// escaped says that the source's grant takes _ and % in a schema's name literally. Of two grants that spell one
	// schema differently a server uses only one, so the spelling is kept.
	escaped bool
}

func (n need) metBy(held grants.List, on change.TableName) bool {
	lacks := func(privilege string) bool { return !held.Has(privilege, on) }
	// MySQL 8 spells ALL out if it is on the whole server.
	return !lacks(n.privilege) || !slices.ContainsFunc(schemaPrivileges[1:], lacks)
}

// findNeeds returns the grants that concern the move, by user@host. An account that has a role with such grants has an
// entry too, and so has a definer.
func (s *source) findNeeds() map[string][]need {
	needs := map[string][]need{}
	definers := s.definers()
	for _, definer := range definers {
		needs[definer] = nil
	}
	for name, held := range s.accounts {
		ignored := strings.HasPrefix(name, "mysql.") || strings.HasPrefix(name, "mariadb.sys@") || name == s.account ||
			held.HasGlobal("SUPER") // the target has administrators of its own
		if ignored && !slices.Contains(definers, name) {
			continue
		}
		for _, g := range held.Grants {
			found := s.needsOf(held, g)
			if len(found) > 0 {
				needs[name] = append(needs[name], found...)
			}
		}
	}
	for grown := true; grown; {
		grown = false
		for name := range s.accounts {
			if _, listed := needs[name]; !listed && len(s.rolesAmong(name, needs)) > 0 {
				needs[name], grown = nil, true
			}
		}
	}
	return needs
}

// needsOf narrows a grant on the whole server, or on a pattern, to the schemas that move.
func (s *source) needsOf(held grants.List, g grants.Grant) (needs []need) {
	var subjects []objects.ID
	schemas := s.schemas()
	if g.Routine == "" && s.moves(g.On) {
		subjects = append(subjects, table(g.On))
	}
	for _, p := range s.wanted {
		schemas = append(schemas, p.Schema)
		if p.TableName == g.On && strings.EqualFold(string(p.Kind), cmp.Or(g.Routine, string(objects.View))) {
			subjects = append(subjects, p.ID)
		}
	}
	slices.Sort(schemas)
	for _, schema := range slices.Compact(schemas) {
		whole := (change.TableName{Schema: schema})
		if g.Covers(whole) {
			subjects = append(subjects, objects.ID{TableName: whole})
		}
	}
	for _, subject := range subjects {
		for _, privilege := range g.Privileges {
			bare, _, _ := strings.Cut(privilege, " (")
			revoked := subject.Name == "" && !held.Has(privilege, subject.TableName)
			if slices.Contains(schemaPrivileges, bare) && !revoked && !g.Revoked {
				escaped := strings.Contains(g.On.Schema, `\`)
				needs = append(needs, need{privilege: privilege, on: subject, grantable: g.Grantable, escaped: escaped})
			}
		}
	}
	return needs
}

// rolesAmong returns those of an account's roles that are listed.
func (s *source) rolesAmong(name string, needs map[string][]need) (roles []string) {
	for _, role := range s.accounts[name].Roles {
		for listed := range needs {
			if grants.Account(listed) == role {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

func listAccounts(f *facts, s *source) (list []Object) {
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		if _, exists := f.target.accounts[name]; exists {
			continue
		}
		o := Object{Kind: "account", Name: name}
		o.SQL = "CREATE USER IF NOT EXISTS " + grants.Account(name) + " ACCOUNT LOCK;"
		note := fault.Textf("it is created locked, since passwords are not copied. If it is to log in, run %s",
			"ALTER USER "+grants.Account(name)+" IDENTIFIED BY '…' ACCOUNT UNLOCK")
		if strings.HasSuffix(name, "@") {
			o.SQL = "CREATE ROLE IF NOT EXISTS " + grants.Account(name) + ";"
			note = fault.Textf("create it before the switch")
		}
		list = append(list, o.as(ToCreate, note))
	}
	return list
}

// listGrants has those on schemas and tables, and the roles. A definer needs them before a view can use its views.
func listGrants(f *facts, s *source) (list []Object) {
	hasRows := func(on objects.ID) bool { return on.Name == "" || on.Kind == objects.Table }
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		statements := lackingGrants(f, s, name, hasRows)
		note := fault.Textf("these are its privileges on what moves")
		for _, role := range s.rolesAmong(name, s.needs) {
			if !slices.Contains(f.target.accounts[name].Roles, role) {
				statements = append(statements, "GRANT "+role+" TO "+grants.Account(name)+";")
				note = fault.Textf("these are its privileges on what moves. Set its default roles as on the source")
			}
		}
		list = appendGrants(list, name, statements, note)
	}
	return list
}

// listProgramGrants has those on one view or routine, which must exist by then.
func listProgramGrants(f *facts, s *source, program objects.ID) (list []Object) {
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		statements := lackingGrants(f, s, name, func(on objects.ID) bool { return on == program })
		list = appendGrants(list, name, statements, fault.Textf("these are its privileges on what moves"))
	}
	return list
}

func appendGrants(list []Object, name string, statements []string, note fault.Text) []Object {
	if len(statements) == 0 {
		return list
	}
	return append(list, Object{Kind: "grants", Name: name, SQL: strings.Join(statements, "\n")}.as(ToCreate, note))
}

func lackingGrants(f *facts, s *source, name string, selects func(on objects.ID) bool) []string {
	return grantSQL(s, name, slices.DeleteFunc(slices.Clone(s.needs[name]), func(n need) bool {
		return !selects(n.on) || n.metBy(f.target.accounts[name], s.translator.Name(n.on).TableName)
	}))
}

// grantSQL returns one statement for each run of needs that have the same subject.
func grantSQL(s *source, name string, needs []need) (statements []string) {
	var privileges []string
	for i, n := range needs {
		privileges = append(privileges, n.privilege)
		if i+1 < len(needs) && needs[i+1].on == n.on && needs[i+1].grantable == n.grantable {
			continue
		}
		if slices.Contains(privileges, "ALL PRIVILEGES") { // which stands alone
			privileges = []string{"ALL PRIVILEGES"}
		}
		sql := "GRANT " + strings.Join(privileges, ", ") + " ON " + grantSubject(s.translator.Name(n.on), n.escaped) +
			" TO " + grants.Account(name)
		if n.grantable {
			sql += " WITH GRANT OPTION"
		}
		statements = append(statements, sql+";")
		privileges = nil
	}
	return statements
}

func grantSubject(id objects.ID, escaped bool) string {
	switch {
	case id.Name == "" && !escaped:
		return change.QuoteName(id.Schema) + ".*"
	case id.Name == "":
		return change.QuoteName(strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(id.Schema)) + ".*"
	case id.Kind == objects.Function || id.Kind == objects.Procedure:
		return strings.ToUpper(string(id.Kind)) + " " + id.Quoted()
	default:
		return id.Quoted()
	}
}
