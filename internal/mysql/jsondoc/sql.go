package jsondoc

import "strings"

// AppendSQL appends an SQL expression that stores doc in a JSON column. The
// session must use utf8mb4 and must not set NO_BACKSLASH_ESCAPES. For a zero or
// invalid date inside the document, its sql_mode must allow that date.
//
// A string that is not in jsondoc form becomes one literal, for the server to
// parse or refuse.
func AppendSQL(dst []byte, doc string) []byte {
	if IsPlain(doc) {
		return appendLiteral(dst, doc)
	}
	b := builder{scanner: scanner{doc: doc}, sql: dst}
	if b.root() {
		return b.sql
	}
	return appendLiteral(dst, doc)
}

// IsPlain reports whether doc is JSON text, from which a server gets every type right.
func IsPlain(doc string) bool { return strings.IndexByte(doc, mark) < 0 }

// builder writes nested JSON_OBJECT and JSON_ARRAY calls down to each marked
// leaf, and text for everything else. Unlike JSON_REPLACE, that needs no paths:
// they would repeat every key above a leaf, and cannot name an empty key on
// MySQL 5.7. Its methods report whether the document was well formed.
type builder struct {
	scanner
	sql []byte
}

func (b *builder) root() bool {
	b.write("CAST(")
	ok := b.value(b.next(), 0)
	b.write(" AS JSON)")
	return ok && b.end == len(b.doc)
}

func (b *builder) value(token string, depth int) (ok bool) {
	start := b.start
	switch {
	case token == "" || token == "]" || token == "}":
		return false
	case token[0] == mark:
		b.sql, ok = appendLeafSQL(b.sql, leafType(token[1]), token[2:len(token)-1])
		return ok
	case token == "[" && !b.skipUnmarked():
		return b.call("JSON_ARRAY(", "]", depth+1)
	case token == "{" && !b.skipUnmarked():
		return b.call("JSON_OBJECT(", "}", depth+1)
	default:
		b.sql = appendParsed(b.sql, b.doc[start:b.end])
		return true
	}
}

// skipUnmarked moves past the container just opened, unless it holds a mark.
func (b *builder) skipUnmarked() bool {
	ahead := b.scanner
	for open := 1; open > 0; {
		switch token := ahead.next(); {
		case token == "" || token[0] == mark:
			return false
		case token == "[" || token == "{":
			open++
		case token == "]" || token == "}":
			open--
		}
	}
	b.scanner = ahead
	return true
}

func (b *builder) call(function, closer string, depth int) bool {
	if depth > maxDepth {
		return false
	}
	b.write(function)
	separator := ""
	for token := b.next(); token != closer; token = b.next() {
		b.write(separator)
		separator = ","
		if closer == "}" {
			key, ok := unquote(token)
			if !ok {
				return false
			}
			b.sql = append(appendLiteral(b.sql, key), ',')
			token = b.next()
		}
		if !b.value(token, depth) {
			return false
		}
	}
	b.write(")")
	return true
}

func (b *builder) write(sql string) {
	b.sql = append(b.sql, sql...)
}

// appendParsed appends an expression for the JSON value that text parses to.
func appendParsed(dst []byte, text string) []byte {
	return append(appendLiteral(append(dst, "CAST("...), text), " AS JSON)"...)
}
