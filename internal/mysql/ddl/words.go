package ddl

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/freedoor/freedoor/internal/mysql/catalog"
)

// This file lends the lexer to those who read the text of a view, a routine or a trigger, which no parser here knows.

// Word is one token of such a text.
type Word struct {
	// Start and End are offsets into the text.
	Start, End int
	token      token
}

// Is reports whether the word is one of some keywords or symbols.
func (w Word) Is(words ...string) bool { return slices.ContainsFunc(words, w.token.is) }

// IsName reports whether the word is quoted as a name, or is bare and so may be one.
func (w Word) IsName() bool { return w.token.isName() }

// IsBare reports whether the word is a keyword, a number or a name without quotes.
func (w Word) IsBare() bool { return w.token.kind == wordToken }

// Text returns the word without its quotes.
func (w Word) Text() string { return w.token.text }

// Words splits a text in UTF-8, which was written under an sql_mode. It leaves out comments.
func Words(sql, sqlMode string, server Server) (words []Word) {
	l := lexer{sql: sql, dialect: storedDialect("utf8mb4", sqlMode, server)}
	for l.skipBlanks(); l.at < len(sql); l.skipBlanks() {
		t := l.token()
		words = append(words, Word{Start: t.start, End: t.end, token: t})
	}
	return words
}

// ToUTF8 converts a text from its author's character set. It reports false if it cannot.
// A string such as _binary'…' stands for its bytes, so it keeps them, in hex.
func ToUTF8(sql, charset, sqlMode string, server Server) (string, bool) {
	d := storedDialect(catalog.CanonicalName(charset), sqlMode, server)
	if isASCII(sql) || d.client.isUTF8 && utf8.ValidString(sql) {
		return sql, true
	}
	var converted strings.Builder
	var last token
	l := lexer{sql: sql, dialect: d}
	for l.skipBlanks(); l.at < len(sql); l.skipBlanks() {
		t := l.token()
		comments, _ := d.client.decode(sql[last.end:t.start])
		converted.WriteString(strings.ToValidUTF8(comments, "?"))
		text, ok := d.client.decode(sql[t.start:t.end])
		if t.kind == stringToken && !isASCII(t.raw) && isIntroducer(last, server) {
			text, ok = " X'"+hex.EncodeToString([]byte(t.raw))+"'", true
		}
		if !ok {
			return "", false
		}
		converted.WriteString(text)
		last = t
	}
	return converted.String(), true
}

func isIntroducer(t token, server Server) bool {
	charset, marked := strings.CutPrefix(t.text, "_")
	return t.kind == wordToken && marked && server.Charsets.MaxBytes[catalog.CanonicalName(charset)] > 0
}

func storedDialect(charset, sqlMode string, server Server) *dialect {
	d := &dialect{server: server}
	d.client = d.charsetNamed(charset)
	modes := strings.Split(sqlMode, ",")
	if slices.Contains(modes, "ANSI_QUOTES") {
		d.session.SQLMode |= modeANSIQuotes
	}
	if slices.Contains(modes, "NO_BACKSLASH_ESCAPES") {
		d.session.SQLMode |= modeNoBackslashEscapes
	}
	return d
}
