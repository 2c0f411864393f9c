package ddl

import "github.com/freedoor/freedoor/internal/catalog"

// plainOptions take one value, with or without "=", and touch no column.
var plainOptions = []string{
	"ALGORITHM", "AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "COMMENT", "COMPRESSION",
	"CONNECTION", "DATA DIRECTORY", "DELAY_KEY_WRITE", "ENCRYPTION", "ENGINE_ATTRIBUTE", "INDEX DIRECTORY",
	"INSERT_METHOD", "KEY_BLOCK_SIZE", "LOCK", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM", "PASSWORD",
	"ROW_FORMAT", "SECONDARY_ENGINE", "SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC", "STATS_PERSISTENT",
	"STATS_SAMPLE_PAGES", "STORAGE", "TABLESPACE", "TABLE_CHECKSUM", "TRANSACTIONAL", "UNION",
}

// tableOptions takes all that is left, as the options of CREATE or ALTER TABLE.
func (p *parser) tableOptions(a *alteration) {
	for !p.done() {
		switch {
		case p.accept(",", "DEFAULT", "START TRANSACTION"), p.collationOption(&a.collation):
		case p.accept("WITH SYSTEM VERSIONING"):
			a.addsHidden = true
		case p.accept("ENGINE"):
			p.accept("=")
			a.removesRows = a.removesRows || p.at("BLACKHOLE")
			p.next()
		case p.accept(plainOptions...):
			p.accept("=")
			p.skip()
		case !p.engineOption():
			p.unexpected()
		}
	}
}

// engineOption passes a name=value, which MariaDB's engines define freely.
func (p *parser) engineOption() bool {
	if len(p.tokens) < 3 || !p.tokens[1].is("=") {
		return false
	}
	p.tokens = p.tokens[3:]
	return true
}

// collationOption takes a CHARACTER SET or a COLLATE, if one comes next.
func (p *parser) collationOption(spec *collationSpec) bool {
	var field *string
	switch {
	case p.accept("CHARACTER SET", "CHAR SET", "CHARSET"):
		field = &spec.charset
	case p.accept("COLLATE"):
		field = &spec.collation
	default:
		return false
	}
	p.accept("=")
	*field = catalog.CanonicalName(p.text(wordToken, nameToken, stringToken))
	return true
}
