package route

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

const (
	fencedPrefix, fencedSuffix = "_", "_fenced"
	// maxFenced is the longest name that is fenced whole. It leaves room for the _ibfk_NN that the server adds to the
	// table's name, to name a foreign key.
	maxFenced = maxNameLength - len(fencedPrefix+fencedSuffix+"_ibfk_NN")
)

// Fenced returns the name that a cutover gives a table, so that the application cannot reach it.
// Users' servers have tables under these names, so it must not change.
func Fenced(table change.TableName) change.TableName {
	name := table.Name
	if letters := []rune(name); len(letters) > maxFenced {
		sum := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(strings.ToLower(name))))
		name = string(letters[:maxFenced-len(sum)]) + sum
	}
	return change.TableName{Schema: table.Schema, Name: fencedPrefix + name + fencedSuffix}
}

func isFenced(table change.TableName) bool {
	return strings.HasPrefix(table.Name, fencedPrefix) && strings.HasSuffix(table.Name, fencedSuffix)
}

// Fenced returns a router with the same rules, whose targets have their fenced names.
func (r *Router) Fenced() *Router { return &Router{rules: r.rules, renames: r.renames, fenced: true} }

// Unfenced undoes Fenced.
func (r *Router) Unfenced() *Router { return &Router{rules: r.rules, renames: r.renames} }

// IsFenced reports whether the router's targets have their fenced names.
func (r *Router) IsFenced() bool { return r.fenced }

// stored returns the name under which the target has a table.
func (r *Router) stored(into change.TableName) change.TableName {
	if r.fenced {
		return Fenced(into)
	}
	return into
}
