package grants

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
)

// List is what SHOW GRANTS says of one account. It keeps nothing of how the account logs in, so no password's hash.
type List struct {
	Grants []Grant
	// Roles are spelled as in a GRANT. Only the user's own list includes what its roles may do.
	Roles []string
}

// Grant gives privileges, or takes global ones back for one schema.
type Grant struct {
	// Privileges are as the server spells them, some with a sorted list of quoted columns.
	Privileges []string
	// On has no Name for a whole schema, whose name is then a pattern of LIKE. It is zero for the whole server.
	On change.TableName
	// Routine is FUNCTION or PROCEDURE if On is one.
	Routine   string
	Revoked   bool
	Grantable bool
}

// Show reads the grants of an account that is spelled as in a GRANT, or the user's own if that is empty.
func Show(ctx context.Context, q sqlx.QueryerContext, account string) (List, error) {
	query := "SHOW GRANTS"
	if account != "" {
		query += " FOR " + account
	}
	var lines []string
	err := sqlx.SelectContext(ctx, q, &lines, query)
	return Parse(lines...), err
}

const (
	quotedName = change.QuotedNamePattern
	roleName   = quotedName + "(?:@" + quotedName + ")?"
)

var (
	grantLine = regexp.MustCompile("^(GRANT|REVOKE) ((?:" + quotedName + "|[^`])+?) ON (?:(FUNCTION|PROCEDURE) )?" +
		`(\*|` + quotedName + `)\.(\*|` + quotedName + `) `)
	roleLine      = regexp.MustCompile("^GRANT (" + roleName + "(?:," + roleName + ")*) TO ")
	role          = regexp.MustCompile(roleName)
	privilege     = regexp.MustCompile(`\w[\w ]*(?:\((?:` + quotedName + "|[^`)])*\\))?")
	column        = regexp.MustCompile(quotedName + "|[^ ,][^,]*")
	likeCharacter = regexp.MustCompile(`(?s)\\.|.`)
)

// Parse reads lines of SHOW GRANTS.
func Parse(lines ...string) (list List) {
	for _, line := range lines {
		match := roleLine.FindStringSubmatch(line)
		if match != nil {
			list.Roles = append(list.Roles, role.FindAllString(match[1], -1)...)
		}
		match = grantLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		list.Grants = append(list.Grants, Grant{
			Privileges: parsePrivileges(match[2]),
			On:         change.TableName{Schema: unquote(match[4]), Name: unquote(match[5])},
			Routine:    match[3],
			Revoked:    match[1] == "REVOKE",
			Grantable:  strings.Contains(line[len(match[0]):], " WITH GRANT OPTION"),
		})
	}
	return list
}

func parsePrivileges(text string) []string {
	privileges := privilege.FindAllString(text, -1)
	for i, each := range privileges {
		bare, list, onColumns := strings.Cut(each, " (")
		if !onColumns {
			continue
		}
		columns := column.FindAllString(strings.TrimSuffix(list, ")"), -1)
		for k, name := range columns {
			if name[0] != '`' { // as MySQL 5.7 shows it
				columns[k] = change.QuoteName(name)
			}
		}
		slices.Sort(columns)
		privileges[i] = bare + " (" + strings.Join(columns, ", ") + ")"
	}
	return privileges
}

func unquote(name string) string {
	if name == "*" {
		return ""
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}

// Has reports whether the account has a privilege on a table or a routine. Without a Name that is on a whole schema,
// and without a Schema on the whole server.
func (l List) Has(privilege string, on change.TableName) bool {
	has := false
	for _, g := range l.Grants { // a REVOKE comes after the global GRANT that it narrows, and before a table's
		named := slices.Contains(g.Privileges, privilege) || slices.Contains(g.Privileges, "ALL PRIVILEGES")
		if named && g.Covers(on) {
			has = !g.Revoked
		}
	}
	return has
}

// HasGlobal reports whether the account has any of some privileges on the whole server.
func (l List) HasGlobal(privileges ...string) bool {
	return slices.ContainsFunc(privileges, func(p string) bool { return l.Has(p, change.TableName{}) })
}

// Covers reports whether the grant is about a table, a routine or a schema, as Has takes them.
func (g Grant) Covers(name change.TableName) bool {
	switch {
	case g.On.Schema == "":
		return true
	case name.Schema == "":
		return false
	case g.On.Name != "":
		return g.On == name
	case !strings.ContainsAny(g.On.Schema, `%_\`):
		return g.On.Schema == name.Schema
	}
	pattern := likeCharacter.ReplaceAllStringFunc(g.On.Schema, likeToRegexp)
	matches, _ := regexp.MatchString("(?s)^"+pattern+"$", name.Schema) // a pattern that is not UTF-8 matches nothing
	return matches
}

// likeToRegexp takes one character of a LIKE pattern, or an escaped one.
func likeToRegexp(character string) string {
	switch character {
	case "%":
		return ".*"
	case "_":
		return "."
	default:
		return regexp.QuoteMeta(strings.TrimPrefix(character, `\`))
	}
}

// Account spells a definer, which a server shows as user@host, for use in SQL. MariaDB's roles have no host.
func Account(definer string) string {
	cut := strings.LastIndexByte(definer, '@')
	if cut < 0 || cut == len(definer)-1 {
		return change.QuoteName(strings.TrimSuffix(definer, "@"))
	}
	return change.QuoteName(definer[:cut]) + "@" + change.QuoteName(definer[cut+1:])
}

// Accounts lists the accounts that the user may see, as user@host. That takes SELECT on the schema mysql.
func Accounts(ctx context.Context, q sqlx.QueryerContext) (accounts []string, err error) {
	const query = "SELECT CONCAT(user, '@', host) FROM mysql.user ORDER BY user, host"
	err = sqlx.SelectContext(ctx, q, &accounts, query)
	return accounts, err
}
