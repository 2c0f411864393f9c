package route

import (
	"regexp"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// shadowName matches the working tables of gh-ost and pt-online-schema-change.
// The first may add a time, and the second more underscores.
var shadowName = regexp.MustCompile(`^_+(.+?)(?:_\d{14})?_(?:gho|ghc|ghk|del|new|old)$`)

// Shadowed returns the table that an online schema change's working table stands
// in for. Such a table is copied only if a pattern spells out its name.
func Shadowed(name change.TableName) (change.TableName, bool) {
	parts := shadowName.FindStringSubmatch(name.Name)
	if parts == nil {
		return name, false
	}
	return change.TableName{Schema: name.Schema, Name: parts[1]}, true
}

// Replaced is Shadowed for the name that the original table gets when its shadow replaces it.
func Replaced(name change.TableName) (change.TableName, bool) {
	if !strings.HasSuffix(name.Name, "_old") && !strings.HasSuffix(name.Name, "_del") {
		return name, false
	}
	return Shadowed(name)
}

// admits keeps a wildcard from matching a shadow table, or a fenced one.
func (a alternative) admits(name change.TableName) bool {
	if _, shadow := Shadowed(name); !shadow && !isFenced(name) {
		return true
	}
	_, spelled := a.table.fill(values{})
	return spelled
}
