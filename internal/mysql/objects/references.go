package objects

import (
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// This file finds names by the keywords before them, without a grammar. So it also finds some that are no object, such
// as a temporary table or a built-in function, and none in a string that is run by PREPARE.

type wordList []ddl.Word

// at returns a word that matches nothing if there is none.
func (w wordList) at(i int) ddl.Word {
	if i < 0 || i >= len(w) {
		return ddl.Word{}
	}
	return w[i]
}

// reference is a place in a text that names a table or a routine. Its Schema is empty unless the text gives it.
type reference struct {
	ID
	// first and last are the indexes of its words.
	first, last int
	// privilege is what the statement needs. It is empty for a table's name before a column's.
	privilege string
	column    string
}

// level is what is known inside one pair of parentheses.
type level struct {
	// inQuery tells the FROM of a SELECT from that of EXTRACT or TRIM.
	inQuery bool
	// inTables says that a comma brings another table.
	inTables bool
}

// scanner walks a text once.
type scanner struct {
	words  wordList
	levels []level
	// expected is the privilege needed on the name that comes next, if a name must.
	expected string
	found    []reference
}

func findReferences(words wordList) []reference {
	s := scanner{words: words, levels: []level{{inQuery: true}}}
	for i := 0; i < len(words); i++ {
		isPart := words.at(i-1).Is("@") || words.at(i+1).Is(".")
		if (isPart || !s.keyword(i)) && words[i].IsName() {
			i = s.name(i)
		}
	}
	return s.found
}

// keyword takes a word that says what follows, and reports whether it is one.
func (s *scanner) keyword(i int) bool {
	word, before, after := s.words[i], s.words.at(i-1), s.words.at(i+1)
	joinsByColumns := word.Is("USING") && after.Is("(")
	here := &s.levels[len(s.levels)-1]
	switch {
	case word.Is("("):
		s.levels = append(s.levels, level{inTables: s.expected != ""})
	case word.Is(")"):
		s.levels = s.levels[:max(1, len(s.levels)-1)]
		s.expected = ""
	case s.expected != "" && word.Is("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "TABLE", "IF",
		"NOT", "EXISTS", "LATERAL"):
	case word.Is("FROM") && before.Is("DELETE", "IGNORE", "QUICK", "LOW_PRIORITY"):
		s.expected, here.inTables = "DELETE", true
	case word.Is("FROM") && here.inQuery:
		s.expected, here.inTables = "SELECT", true
	case word.Is("UPDATE") && !before.Is("KEY", "FOR", "ON"):
		s.expected, here.inTables = "UPDATE", true
	case word.Is("INSERT", "REPLACE") && !after.Is("(") && !before.Is("OR"):
		s.expected = "INSERT"
	case word.Is("CALL"):
		s.expected = "EXECUTE"
	case word.Is("JOIN", "STRAIGHT_JOIN", ",", "USING") && here.inTables && !joinsByColumns,
		word.Is("TABLE", "TRUNCATE") && after.IsName(),
		word.Is("VIEW") && before.Is("DEFINER", "INVOKER"):
		s.expected = "SELECT"
	case word.Is("SELECT"):
		s.expected, *here = "", level{inQuery: true}
	case word.Is(";", "WHERE", "SET", "GROUP", "ORDER", "HAVING", "LIMIT", "UNION", "VALUES", "INTO", "WITH", "UPDATE"):
		s.expected, here.inTables = "", false
	default:
		return false
	}
	return true
}

// name takes a name with all its parts, and returns the index of the last.
func (s *scanner) name(first int) (last int) {
	parts := []string{s.words[first].Text()}
	for last = first; s.words.at(last+1).Is(".") && len(parts) < 3; last += 2 {
		parts = append(parts, s.words.at(last+2).Text())
	}
	r := reference{ID: ID{Kind: Table}, first: first, last: last, privilege: s.expected}
	s.expected = ""
	switch {
	case s.words.at(first - 1).Is("@"):
		return last
	case r.privilege == "EXECUTE":
		r.Kind = Procedure
	case r.privilege != "" && len(parts) < 3:
	case s.words.at(last+1).Is("(") && len(parts) < 3:
		r.Kind, r.privilege = Function, "EXECUTE"
	case len(parts) > 1:
		r.privilege, r.column = "", parts[len(parts)-1]
		r.last -= 2
		parts = parts[:len(parts)-1]
	default:
		return last
	}
	r.TableName = change.TableName{Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		r.Schema = parts[0]
	}
	s.found = append(s.found, r)
	return last
}
