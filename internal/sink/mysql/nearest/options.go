package nearest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

var (
	// foreignOptions mean nothing to InnoDB. A CONNECTION may hold a password, so none is shown to anybody.
	foreignOptions = []string{"UNION", "INSERT_METHOD", "CONNECTION", "KEY_BLOCK_SIZE", "SEQUENCE"}
	mysqlOptions   = []string{"COMPRESSION", "AUTOEXTEND_SIZE", "SECONDARY_ENGINE"}
	// partitionFile matches the options of a partition that concern only its files, or else skips a name or a string.
	partitionFile = regexp.MustCompile(quotedName + `|` + quotedString +
		`| (?:ENGINE|TABLESPACE|NODEGROUP) = (?:\w+|` + quotedName + `)`)
)

// fitOptions is for a CREATE TABLE, whose engine is InnoDB already. An ALTER has none of these options.
func (d *draft) fitOptions() {
	if d.alters {
		return
	}
	switch d.source.Engine {
	case "":
	case "mrg_myisam":
		d.note("the MERGE table becomes an InnoDB table, which is resynced after a change to a part that " +
			"is not copied, and keeps one row for a key that two parts have")
	default:
		d.note("engine %s becomes InnoDB", strings.ToUpper(d.source.Engine))
	}
	for i, option := range d.options {
		d.options[i] = d.fitOption(option)
	}
	d.options = slices.DeleteFunc(d.options, func(option string) bool { return option == "" })
	d.fitEncryption()
	d.partitions = partitionFile.ReplaceAllStringFunc(d.partitions, func(match string) string {
		if match[0] == ' ' && (d.source.Engine != "" || !strings.HasPrefix(match, " ENGINE")) {
			return ""
		}
		return match
	})
}

var (
	partitionBy     = regexp.MustCompile(`(?i)\bPARTITION BY\b`)
	partitionsByKey = regexp.MustCompile(`(?i)\bKEY\b[^(]*\(\s*\)`)
)

// fitPartitions leaves out partitions that a lacking collation chooses. The target would put a row into
// another one than the source, or into none.
func (d *draft) fitPartitions() {
	byKey := partitionsByKey.MatchString(d.partitions)
	chooses := func(c change.Column) bool {
		inKey := byKey && (d.statement.inKey(c.Name) || d.present.inKey(c.Name))
		return d.target.lacks(c.Collation) && (inKey || mentions(d.partitions, c.Name))
	}
	if !partitionBy.MatchString(d.partitions) || !slices.ContainsFunc(d.source.Columns, chooses) {
		return
	}
	d.omitPartitions()
	if d.present.partitions != "" {
		d.partitions = "REMOVE PARTITIONING"
	}
}

func (d *draft) omitPartitions() {
	d.partitions = ""
	d.note("the table has no partitions")
}

// fitOption returns "" for an option that the target does without.
func (d *draft) fitOption(option string) string {
	name, value, _ := strings.Cut(option, "=")
	isMariaDBs := strings.HasPrefix(name, "`")
	switch {
	case d.source.Engine != "" && (slices.Contains(foreignOptions, name) || isMariaDBs):
		return ""
	case d.source.Engine != "" && name == "ROW_FORMAT": // the same names are other formats
		return ""
	case strings.EqualFold(unquote(name), "ENCRYPTED"):
		return option
	case name == "KEY_BLOCK_SIZE" && !d.compresses(value),
		isMariaDBs && !d.target.server.MariaDB(),
		slices.Contains(mysqlOptions, name) && d.target.server.MariaDB():
		d.note("option %s is left out", option)
		return ""
	default:
		return option
	}
}

// compresses is false for a KEY_BLOCK_SIZE that the source has ignored, for want of innodb_strict_mode.
func (d *draft) compresses(blockSize string) bool {
	otherFormat := func(option string) bool {
		return strings.HasPrefix(option, "ROW_FORMAT=") && option != "ROW_FORMAT=COMPRESSED"
	}
	valid := slices.Contains([]string{"1", "2", "4", "8", "16"}, blockSize)
	return valid && !slices.ContainsFunc(d.options, otherFormat)
}

var encryption = regexp.MustCompile("(?i)^(ENCRYPTION|`ENCRYPTED`)='?(\\w)")

// fitEncryption says it in the target's words. A table is never made without it.
func (d *draft) fitEncryption() {
	i := slices.IndexFunc(d.options, encryption.MatchString)
	if i < 0 || d.target.server.MariaDB() == (d.options[i][0] == '`') {
		return
	}
	encrypts := strings.EqualFold(encryption.FindStringSubmatch(d.options[i])[2], "Y")
	d.options = slices.Delete(d.options, i, i+1) // it may be in a comment that the target skips
	switch {
	case encrypts && d.target.server.MariaDB():
		d.options = append(d.options, "ENCRYPTED=YES")
	case encrypts:
		d.options = append(d.options, "ENCRYPTION='Y'")
	}
}

func isRowFormat(option string) bool {
	return strings.HasPrefix(option, "ROW_FORMAT=") || strings.HasPrefix(option, "KEY_BLOCK_SIZE=")
}

// useDynamicRows asks for the format that has the fewest limits. It reports false if the table has that already.
func (d *draft) useDynamicRows() bool {
	const dynamic = "ROW_FORMAT=DYNAMIC"
	options := slices.Concat(d.options, d.present.options)
	byDefault := !slices.ContainsFunc(options, isRowFormat) && d.target.server["innodb_default_row_format"] == "dynamic"
	asked := slices.ContainsFunc(d.parts, func(p *part) bool { return p.rest.has(dynamic) })
	if byDefault || asked || slices.Contains(options, dynamic) {
		return false
	}
	if d.alters {
		d.parts = append(d.parts, parsePart(dynamic), parsePart("KEY_BLOCK_SIZE=0"))
	} else {
		d.options = append(slices.DeleteFunc(d.options, isRowFormat), dynamic)
	}
	d.note("the row format is DYNAMIC")
	return true
}

// TrialSQL turns a CREATE TABLE into one for a temporary table of a quoted name, without what such a table cannot have.
func TrialSQL(sql, name string) string {
	s := parse(sql)
	s.head = "CREATE TEMPORARY TABLE " + name + " "
	for _, p := range s.all(foreignKey, fulltextIndex, vectorIndex) {
		p.kind = omitted
	}
	s.options = slices.DeleteFunc(s.options, needsOwnFile.MatchString)
	s.partitions = ""
	return s.spell()
}

var needsOwnFile = regexp.MustCompile(
	"(?i)^(ROW_FORMAT=COMPRESSED|`|(KEY_BLOCK_SIZE|COMPRESSION|ENCRYPT\\w+|AUTOEXTEND_SIZE|SECONDARY_ENGINE)=)")
