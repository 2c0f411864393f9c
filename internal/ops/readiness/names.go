package readiness

import "github.com/freedoor/freedoor/internal/fault"

// NamesTaken is the problem of the check `names`. The cutover makes that one, since it chooses the names.
func NamesTaken(address, tables string) Finding {
	return Finding{
		Cause: fault.Textf("the switch needs names that are taken on %s: %s", address, tables).Translation(),
		Cure:  fault.Textf("rename or drop those tables").Translation(),
	}
}
