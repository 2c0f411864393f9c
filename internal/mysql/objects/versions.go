package objects

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// This file has what a Translator knows of the differences between versions.

var (
	// removedModes are gone from MySQL 8. A server lists the parts of a combined mode too, and those stay.
	removedModes = strings.Fields(`NO_AUTO_CREATE_USER NO_FIELD_OPTIONS NO_KEY_OPTIONS NO_TABLE_OPTIONS
		DB2 MAXDB MSSQL MYSQL323 MYSQL40 ORACLE POSTGRESQL`)
	mariaDBModes = strings.Fields(`EMPTY_STRING_IS_NULL IGNORE_BAD_TABLE_OPTIONS SIMULTANEOUS_ASSIGNMENT
		TIME_ROUND_FRACTIONAL`)

	// reservedSince has the words that were no keywords at all before a version of MySQL.
	reservedSince = map[int][]string{
		80000: strings.Fields(`CUME_DIST DENSE_RANK EMPTY EXCEPT FIRST_VALUE GROUPING GROUPS JSON_TABLE LAG LAST_VALUE
			LATERAL LEAD NTH_VALUE NTILE OF OVER PERCENT_RANK RANK RECURSIVE ROW_NUMBER SYSTEM WINDOW`),
		80031: {"INTERSECT"},
		80400: {"MANUAL", "PARALLEL", "QUALIFY", "TABLESAMPLE"},
	}
)

// mode leaves out of an sql_mode what the other server would refuse.
func (t *Translator) mode(sqlMode string) string {
	isMySQL8 := !t.to.MariaDB && t.to.Version >= 80000
	return strings.Join(slices.DeleteFunc(strings.Split(sqlMode, ","), func(mode string) bool {
		return isMySQL8 && slices.Contains(removedModes, mode) ||
			!t.to.MariaDB && slices.Contains(mariaDBModes, mode) ||
			!isMySQL8 && mode == "TIME_TRUNCATE_FRACTIONAL"
	}), ",")
}

// collation returns the same one if the other server has it, and otherwise its default for the character set.
func (t *Translator) collation(name string) string {
	name = catalog.CanonicalName(name)
	if t.to.Charsets.CharsetOf[name] == "" {
		name = cmp.Or(t.to.Charsets.DefaultCollation[t.from.Charsets.CharsetOf[name]], name)
	}
	return strings.Replace(name, "utf8mb3_", "utf8_", 1)
}

// newlyReserved reports whether a word is a name here, and needs quotes on the other server.
func (t *Translator) newlyReserved(word ddl.Word) bool {
	if t.from.MariaDB || t.to.MariaDB {
		return false
	}
	for version, words := range reservedSince {
		if t.from.Version < version && version <= t.to.Version && word.Is(words...) {
			return true
		}
	}
	return false
}
