package nearest

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Relax returns the next form to try after a refusal. Its SQL is that of from if nothing more may be given up.
// db is the target, and is only asked to prepare statements.
func (t *Target) Relax(
	ctx context.Context, db sqlx.PreparerContext, from Form, table Table, refusal error,
) (Form, error) {
	d := t.newDraft(from, table)
	if d == nil || mysqlconn.Denied(refusal) {
		return from, nil
	}
	if err := d.relax(ctx, db, refusal); err != nil {
		return from, err
	}
	if next := d.form(); next.SQL != "" && next.SQL != from.SQL {
		return next, nil
	}
	return from, nil
}

// The numbers of the refusals that a plainer form may avoid. 4029 is MariaDB's.
// An unknown function is taken for a stored one, and so gives 1046: no schema is selected.
var (
	aboutSyntax     = []uint16{1046, 1064, 1128, 1235, 1273, 1305, 1582, 1583, 1630}
	aboutGeneration = []uint16{
		1903, 1904, 1905, 3102, 3103, 3104, 3106, 3107, 3109, 3175, 3178, 3192, 3733, 3763, 3764, 3765, 3766,
	}
	aboutDefault      = []uint16{1067, 1101, 3767, 3768, 3769, 3770, 3771, 3772, 3773, 3774}
	aboutCheck        = []uint16{3812, 3813, 3814, 3815, 3816, 3817, 3818, 3820, 3822, 3823}
	aboutAnExpression = []uint16{1267, 1270, 1271, 1901, 4029}
	aboutForeignKey   = []uint16{1022, 1215, 1506, 1821, 1822, 1825, 1826, 1830, 3734, 3780, 6125}
	aboutIndex        = []uint16{1089, 1170, 1283, 1464, 1687, 3152, 3728, 3729}
	aboutSize         = []uint16{1071, 1118, 1709}
	aboutOption       = []uint16{1031, 1478}

	engineError = regexp.MustCompile(`errno: (\d+)`)
	// pageLimit is in the message for a row that passes InnoDB's limit, rather than the server's.
	pageLimit = regexp.MustCompile(`\(> \d+\)`)
)

const (
	wrongAutoIncrement = 1075
	duplicateLabel     = 1291
	firstOfPartitions  = 1479
	lastOfPartitions   = 1504
	badPartitionCall   = 1564
	badPartitionColumn = 1659
)

func (d *draft) relax(ctx context.Context, db sqlx.PreparerContext, refusal error) error {
	number := mysqlconn.Number(refusal)
	message := refusal.Error()
	is := func(numbers []uint16) bool { return slices.Contains(numbers, number) }
	var engineCode string
	if found := engineError.FindStringSubmatch(message); found != nil {
		engineCode = found[1]
	}
	switch {
	case is(aboutSyntax), is(aboutGeneration), is(aboutAnExpression):
		if err := d.simplifyUnparsable(ctx, db); err != nil || d.String() != d.sql || is(aboutSyntax) {
			return err
		}
		d.simplifyNamed(message, func(p *part) bool {
			return p.kind == column && p.expression() != "" || is(aboutAnExpression) && p.hasExpression()
		})
	case is(aboutDefault):
		d.simplifyNamed(message, func(p *part) bool { return p.kind == column && p.computedDefault() != "" })
	case is(aboutCheck):
		if number == duplicateCheckName && d.renameCheck(message) {
			return nil
		}
		d.simplifyNamed(message, func(p *part) bool { return p.rest.has("CHECK") && p.kind != other })
	case is(aboutForeignKey), engineCode == "121", engineCode == "150":
		d.simplifyNamed(message, func(p *part) bool { return p.kind == foreignKey })
	case is(aboutIndex):
		d.omitIndexesOnNamedColumn(message)
	case is(aboutSize), is(aboutOption), engineCode == "140":
		if !d.useDynamicRows() && pageLimit.MatchString(message) {
			d.makeRoom(0)
		}
	case number == usedByGeneratedColumn:
		d.restateGenerated()
	case number == wrongAutoIncrement:
		d.indexAutoIncrement()
	case number == duplicateLabel:
		d.tellLabelsApart(message)
	case firstOfPartitions <= number && number <= lastOfPartitions,
		number == badPartitionCall, number == badPartitionColumn:
		if !d.alters && d.partitions != "" {
			d.omitPartitions()
		}
	}
	return nil
}

// hasExpression reports whether the target must compute something for a part.
func (p *part) hasExpression() bool {
	switch p.kind {
	case column:
		return p.expression() != "" || p.computedDefault() != "" || p.rest.has("CHECK")
	case plainIndex, uniqueKey:
		return p.functional()
	default:
		return p.kind == check
	}
}

// simplify leaves a part out, or else one expression of a column.
func (d *draft) simplify(p *part) {
	switch {
	case p.kind == foreignKey:
		d.omitForeignKey(p)
	case p.kind != column:
		d.omit(p)
	case p.expression() != "":
		d.makeOrdinary(p)
	case p.rest.has("CHECK"):
		d.dropInlineCheck(p)
	default:
		d.dropDefault(p)
	}
}

// names reports whether a server's message has a name in quotes.
func names(message, name string) bool {
	return name != "" && (strings.Contains(message, "'"+name+"'") || strings.Contains(message, change.QuoteName(name)))
}

// simplifyNamed simplifies the suspects that a message names, or all if it names none.
func (d *draft) simplifyNamed(message string, suspect func(*part) bool) {
	suspects := slices.DeleteFunc(slices.Clone(d.parts), func(p *part) bool { return !suspect(p) })
	named := slices.ContainsFunc(suspects, func(p *part) bool { return names(message, p.name) })
	for _, p := range suspects {
		if !named || names(message, p.name) {
			d.simplify(p)
		}
	}
}

// simplifyUnparsable has the target parse each part by itself, since a syntax error does not say whose it is.
func (d *draft) simplifyUnparsable(ctx context.Context, db sqlx.PreparerContext) error {
	for _, p := range d.all(column, check, plainIndex, uniqueKey, fulltextIndex) {
		if !p.hasExpression() && p.kind != fulltextIndex {
			continue
		}
		parses, err := d.parses(ctx, db, "("+p.asInCreate()+")")
		if err != nil {
			return err
		}
		if !parses {
			d.simplify(p)
		}
	}
	if d.alters || d.partitions == "" {
		return nil
	}
	parses, err := d.parses(ctx, db, "(i INT) "+d.partitions)
	if err == nil && !parses {
		d.omitPartitions()
	}
	return err
}

// asInCreate spells a part without the words of an ALTER.
func (p *part) asInCreate() string {
	if p.kind != column {
		return "i INT, " + p.rest.String()
	}
	rest := slices.Clone(p.rest)
	rest.remove("FIRST", 0)
	rest.remove("AFTER", 1)
	return change.QuoteName(p.name) + " " + rest.String()
}

func (d *draft) parses(ctx context.Context, db sqlx.PreparerContext, definition string) (bool, error) {
	err := Prepare(ctx, db, "CREATE TABLE "+d.table+" "+definition)
	if !mysqlconn.Refused(err) {
		return true, err
	}
	return !slices.Contains(slices.Concat(aboutSyntax, aboutGeneration, aboutAnExpression), mysqlconn.Number(err)), nil
}

// Prepare has a server check a statement as far as it can without running it.
func Prepare(ctx context.Context, db sqlx.PreparerContext, sql string) error {
	prepared, err := db.PrepareContext(ctx, sql)
	if err != nil {
		return err
	}
	return prepared.Close()
}

func (d *draft) omitIndexesOnNamedColumn(message string) {
	for _, p := range d.all(uniqueKey, plainIndex, fulltextIndex, spatialIndex) {
		if slices.ContainsFunc(p.keyParts(), func(k keyPart) bool { return names(message, k.column) }) {
			d.omit(p)
		}
	}
}

// tellLabelsApart is for labels that are equal in their collation, which a source allows outside strict mode.
func (d *draft) tellLabelsApart(message string) {
	for _, c := range d.all(column) {
		from := d.sourceColumn(c.name)
		if exact := d.target.firstKnown(from.Collation, "bin"); from.Labels != nil && names(message, c.name) {
			d.setCollation(c, exact)
			d.note("%s becomes %s, so that its labels differ", c.label(), exact)
		}
	}
}
