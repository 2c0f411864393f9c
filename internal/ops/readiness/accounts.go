package readiness

import (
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
}

// needs returns the grants that concern the move, by user@host. An account that has a role with such grants has an
// entry too, and so has a definer.
func (s *source) needs() map[string][]need {
	needs := map[string][]need{}
	definers := s.definers()
	for _, definer := range definers {
		needs[definer] = nil
	}
	programs := s.wantedPrograms()
	for name, held := range s.accounts {
		ignored := strings.HasPrefix(name, "mysql.") || strings.HasPrefix(name, "mariadb.sys@") || name == s.account ||
			held.HasGlobal("SUPER") // the target has administrators of its own
		if ignored && !slices.Contains(definers, name) {
			continue
		}
		for _, g := range held.Grants {
			if found := s.needsOf(held, g, programs); len(found) > 0 {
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
func (s *source) needsOf(held grants.List, g grants.Grant, programs []objects.Program) (needs []need) {
	var subjects []objects.ID
	schemas := s.schemas()
	if g.Routine == "" && s.moves(g.On) {
		subjects = append(subjects, table(g.On))
	}
	for _, p := range programs {
		schemas = append(schemas, p.Schema)
		if p.TableName == g.On && (p.Kind == objects.View && g.Routine == "" || strings.EqualFold(string(p.Kind), g.Routine)) {
			subjects = append(subjects, p.ID)
		}
	}
	slices.Sort(schemas)
	for _, schema := range slices.Compact(schemas) {
		if whole := (change.TableName{Schema: schema}); g.Covers(whole) {
			subjects = append(subjects, objects.ID{TableName: whole})
		}
	}
	for _, subject := range subjects {
		for _, privilege := range g.Privileges {
			bare, _, _ := strings.Cut(privilege, " (")
			revoked := subject.Name == "" && !held.Has(privilege, subject.TableName)
			if slices.Contains(schemaPrivileges, bare) && !revoked && !g.Revoked {
				needs = append(needs, need{privilege: privilege, on: subject, grantable: g.Grantable})
			}
		}
	}
	return needs
}

// rolesAmong returns those of an account's roles that are listed.
func (s *source) rolesAmong(name string, needs map[string][]need) (roles []string) {
	for role := range needs {
		if slices.Contains(s.accounts[name].Roles, grants.Account(role)) {
			roles = append(roles, grants.Account(role))
		}
	}
	slices.Sort(roles)
	return roles
}

func listAccounts(f *facts, s *source) (list []Object) {
	for _, name := range slices.Sorted(maps.Keys(s.needs())) {
		if _, exists := f.target.accounts[name]; exists {
			continue
		}
		o := Object{Kind: "account", Name: name, SQL: "CREATE USER IF NOT EXISTS " + grants.Account(name) + " ACCOUNT LOCK;"}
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

func listGrants(f *facts, s *source) (list []Object) {
	needs := s.needs()
	// A grant on a program that the target cannot have would fail.
	absent := map[[2]string]bool{}
	for _, o := range listPrograms(f, s) {
		absent[[2]string{o.Kind, o.Name}] = o.State == ToDecide
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		held := f.target.accounts[name]
		lacking := slices.DeleteFunc(slices.Clone(needs[name]), func(n need) bool {
			return absent[[2]string{string(n.on.Kind), n.on.TableName.String()}] ||
				held.Has(n.privilege, s.translator.Name(n.on).TableName)
		})
		statements := grantSQL(s, name, lacking)
		note := fault.Textf("these are its privileges on what moves")
		for _, role := range s.rolesAmong(name, needs) {
			if !slices.Contains(held.Roles, role) {
				statements = append(statements, "GRANT "+role+" TO "+grants.Account(name)+";")
				note = fault.Textf("these are its privileges on what moves. Set its default roles as on the source")
			}
		}
		if len(statements) > 0 {
			list = append(list, Object{Kind: "grants", Name: name, SQL: strings.Join(statements, "\n")}.as(ToCreate, note))
		}
	}
	return list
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
		sql := "GRANT " + strings.Join(privileges, ", ") + " ON " + grantSubject(s.translator.Name(n.on)) +
			" TO " + grants.Account(name)
		if n.grantable {
			sql += " WITH GRANT OPTION"
		}
		statements = append(statements, sql+";")
		privileges = nil
	}
	return statements
}

func grantSubject(id objects.ID) string {
	switch {
	case id.Name == "": // a schema's name is a pattern here
		return change.QuoteName(strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(id.Schema)) + ".*"
	case id.Kind == objects.Function || id.Kind == objects.Procedure:
		return strings.ToUpper(string(id.Kind)) + " " + id.Quoted()
	default:
		return id.Quoted()
	}
}
