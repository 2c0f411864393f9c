package nearest

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// On MySQL a check's name is unique in its schema. Another table may hold it on the target, such as the copy of one
// that has left the pipeline. The check then gets a stand-in for its name, by which later clauses find it too.

const (
	duplicateCheckName = 3822
	standInMark        = "_freedoor"
	maxStandIns        = 99
)

// standInStem returns what comes before the number in each stand-in for a name.
func standInStem(name string) string {
	const room, hashDigits = 64 - len(standInMark) - 2, 8
	letters := []rune(name)
	if len(letters) > room {
		hash := crc32.ChecksumIEEE([]byte(strings.ToLower(name)))
		name = fmt.Sprintf("%s%08x", string(letters[:room-hashDigits]), hash)
	}
	return name + standInMark
}

// splitStandIn returns the stem and the number of a stand-in. Any other name has its stand-ins' stem, and 0.
func splitStandIn(name string) (stem string, number int) {
	stem = strings.TrimRight(name, "0123456789")
	number, err := strconv.Atoi(name[len(stem):])
	if err != nil || !strings.HasSuffix(stem, standInMark) {
		return standInStem(name), 0
	}
	return stem, number
}

// renameCheck gives the next stand-in to the check whose name a refusal says is taken. It reports whether it has.
func (d *draft) renameCheck(message string) bool {
	for _, p := range d.all(check) {
		stem, number := splitStandIn(p.name)
		if !names(message, p.name) || number >= maxStandIns || d.present.find(p.name, check) != nil {
			continue
		}
		const named = "a check whose name is taken is named %s"
		outdated := fmt.Sprintf(named, change.QuoteName(p.name))
		d.changes = slices.DeleteFunc(d.changes, func(text string) bool { return text == outdated })
		p.name = stem + strconv.Itoa(number+1)
		p.head[len(p.head)-1] = change.QuoteName(p.name)
		d.note(named, change.QuoteName(p.name))
		return true
	}
	return false
}

// FreeCheckName is for a RENAME TABLE that was refused, because the new schema has the name of one of the table's
// checks. It returns the ALTER that gives that check a stand-in. Its SQL is empty after any other refusal.
func FreeCheckName(table change.TableName, shown string, refusal error) Form {
	present := parse(shown)
	if present == nil || mysqlconn.Number(refusal) != duplicateCheckName {
		return Form{}
	}
	for _, p := range present.all(check) {
		if !names(refusal.Error(), p.name) {
			continue
		}
		clauses := " DROP CHECK " + change.QuoteName(p.name) + ", ADD " + p.String()
		d := &draft{statement: parse("ALTER TABLE " + table.Quoted() + clauses), present: &statement{}}
		if d.renameCheck(refusal.Error()) {
			return d.form()
		}
	}
	return Form{}
}

// useStandIn has a clause that drops or alters a check name it as the target does.
func (d *draft) useStandIn(p *part) {
	const nameAt = 2 // as in DROP CHECK `name`
	name := unquote(p.rest.at(nameAt))
	namesCheck := p.rest.at(1) == "CHECK" || p.rest.at(1) == "CONSTRAINT"
	if !namesCheck || d.present.find(name, check, foreignKey, uniqueKey) != nil {
		return
	}
	for _, present := range d.present.all(check) {
		stem, number := splitStandIn(present.name)
		if number > 0 && strings.EqualFold(stem, standInStem(name)) {
			p.rest[nameAt] = change.QuoteName(present.name)
		}
	}
}
