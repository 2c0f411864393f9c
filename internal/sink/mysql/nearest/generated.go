package nearest

import (
	"slices"
	"strings"
)

// usedByGeneratedColumn is MySQL 8's refusal to drop or rename a column that a generated one refers to.
const usedByGeneratedColumn = 3108

// restateGenerated is for an ALTER that gives the name of such a column to another. MySQL 5.7 then has the expression
// refer to that other column. MySQL 8 does so only if the statement spells the generated column out again.
func (d *draft) restateGenerated() {
	for _, generated := range d.present.all(column) {
		changed := slices.ContainsFunc(d.all(column), func(p *part) bool {
			return strings.EqualFold(p.oldName, generated.name)
		})
		stays := d.source.ColumnIndex(generated.name) >= 0 && d.find(generated.name, column) == nil
		if generated.expression() != "" && stays && !changed {
			d.parts = append(d.parts, parsePart("MODIFY COLUMN "+generated.String()))
			d.resync = true // the source may not have computed its stored values again
		}
	}
}
