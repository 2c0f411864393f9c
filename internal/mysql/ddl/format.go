package ddl

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
)

// join puts a space between the pieces that are not empty.
func join(pieces ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(pieces), func(piece string) bool { return piece == "" }), " ")
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`, "\n", `\n`, "\r", `\r`, "\x1a", `\Z`)

func quoteString(text string) string { return "'" + stringEscaper.Replace(text) + "'" }

func hexLiteral(raw string) string { return "X'" + hex.EncodeToString([]byte(raw)) + "'" }

// optionalName quotes a name, unless it is empty.
func optionalName(name string) string {
	if name == "" {
		return ""
	}
	return change.QuoteName(name)
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = change.QuoteName(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// formatNext takes one token, or a group in parentheses, and formats it.
func (p *parser) formatNext() string { return p.taken(p.skip).format() }

// comment takes the string after COMMENT. One that cannot be read is not worth
// losing the statement for.
func (p *parser) comment() string {
	p.accept("=")
	return "COMMENT " + quoteString(strings.ToValidUTF8(p.next().text, "?"))
}

// format takes all that is left, and writes it for a utf8mb4 session with the
// default sql_mode. Tokens that touched still do, which keeps numbers and
// operators whole.
func (p *parser) format() string {
	var (
		sql          strings.Builder
		before, last token
	)
	for !p.done() {
		all := p.tokens
		operands := p.concatenation(before, last)
		if p.needsSpace(last, all[0]) || operands != nil && last.kind == wordToken {
			sql.WriteByte(' ')
		}
		if operands != nil {
			sql.WriteString("CONCAT(" + strings.Join(operands, ", ") + ")")
		} else {
			p.skipQualifier()
			sql.WriteString(p.formatToken(last))
		}
		before, last = last, all[len(all)-len(p.tokens)-1]
	}
	return sql.String()
}

func (p *parser) needsSpace(last, t token) bool {
	switch {
	case last.kind == endToken:
		return false
	case last.kind == wordToken && t.is("(") && p.session.SQLMode&modeIgnoreSpace != 0:
		return false // With a space, some functions would not be recognised.
	default:
		// Two dashes could start a comment, and quotes that differed could merge.
		return last.end < t.start || last.is("-") && t.is("-") ||
			last.kind != symbolToken && t.kind != symbolToken && (last.kind != wordToken || t.quote != '\'')
	}
}

// skipQualifier passes the table's name in front of a column's.
func (p *parser) skipQualifier() {
	qualifies := func(at int, name string) bool {
		return len(p.tokens) > at+2 && p.tokens[at].isName() && !p.tokens[at].isNumber() &&
			p.storedName(p.tokens[at].text) == name && p.tokens[at+1].is(".") && p.tokens[at+2].isName()
	}
	if qualifies(0, p.subject.Schema) && qualifies(2, p.subject.Name) {
		p.tokens = p.tokens[2:]
	}
	if qualifies(0, p.subject.Name) {
		p.tokens = p.tokens[2:]
	}
}

// beforeOperand are tokens after which NOT can only be the operator that negates.
var beforeOperand = []string{"(", ",", "AND", "OR", "XOR", "NOT", "WHEN", "THEN", "ELSE"}

func (p *parser) formatToken(last token) string {
	if p.accept(`\ N`) {
		return " NULL"
	}
	t, mode := p.next(), p.session.SQLMode
	switch {
	case t.kind == stringToken:
		return p.formatString(last, t)
	case t.is("N") && p.peek().quote == '\'' && p.peek().start == t.end && !p.peek().verbatim():
		return "_utf8 " + hexLiteral(p.next().raw)
	case t.is("NOT") && mode&modeHighNotPrecedence != 0 && slices.ContainsFunc(beforeOperand, last.is):
		return "!" // which has that precedence in every mode
	case t.undecodable, t.is(";"), t.is(`\`),
		t.is("|") && last.is("|") && mode&modePipesAsConcat != 0,
		t.is("NOT") && !last.is("IS") && !p.at("IN", "LIKE", "BETWEEN", "REGEXP", "RLIKE") &&
			mode&modeHighNotPrecedence != 0:
		p.unformattable = true
		return ""
	case t.kind == nameToken:
		return change.QuoteName(t.text)
	default:
		return t.text
	}
}

func (p *parser) formatString(last, t token) string {
	for p.peek().kind == stringToken { // neighbours are one string
		more := p.next()
		t.text, t.raw, t.undecodable = t.text+more.text, t.raw+more.raw, t.undecodable || more.undecodable
	}
	l, readable := p.literalOf(t)
	switch {
	case t.verbatim() && (p.isIntroducer(last) || last.is("N")):
		return quoteString(t.text)
	case p.isIntroducer(last):
		return " " + hexLiteral(t.raw)
	case l.isBytes:
		return " _binary " + l.sql()
	case readable:
		return l.sql()
	case p.ambiguous:
		p.unformattable = true
		return ""
	case p.client.name == "" || p.client.isUTF8:
		return " " + hexLiteral(t.raw)
	default:
		return " _" + p.client.name + " " + hexLiteral(t.raw)
	}
}

func (d *dialect) isIntroducer(t token) bool {
	charset, ok := strings.CutPrefix(t.text, "_")
	return ok && t.kind == wordToken && d.server.Charsets.MaxBytes[catalog.CanonicalName(charset)] > 0
}
