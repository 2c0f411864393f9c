package jsondoc

import (
	"fmt"
	"strings"
)

// appendLeafSQL appends an expression of the SQL type that becomes the given
// leaf in JSON, and reports whether text can be such a leaf. Text is checked
// because most of it enters the statement unquoted.
func appendLeafSQL(dst []byte, leaf leafType, text string) ([]byte, bool) {
	switch leaf {
	case leafSigned:
		return append(append(append(dst, "CAST("...), text...), " AS SIGNED)"...), isDigits(text)
	case leafUnsigned:
		return append(append(append(dst, "CAST("...), text...), " AS UNSIGNED)"...), isDigits(text)
	case leafDouble:
		return appendDoubleSQL(dst, text)
	case leafDecimal:
		return appendDecimalSQL(dst, text), isFixedPoint(text)
	case leafDate:
		return fmt.Appendf(dst, "DATE'%s'", strings.Trim(text, `"`)), isDate(text)
	case leafTime:
		return fmt.Appendf(dst, "TIME'%s'", strings.Trim(text, `"`)), isTime(text)
	case leafDatetime, leafTimestamp:
		return fmt.Appendf(dst, "TIMESTAMP'%s'", strings.Trim(text, `"`)), isDatetime(text)
	case leafOpaque:
		return appendParsed(dst, text), true
	default:
		return dst, false
	}
}

// appendDoubleSQL relies on the SQL parser, which unlike the JSON parser rounds
// correctly. The exponent is what makes a literal a DOUBLE.
func appendDoubleSQL(dst []byte, text string) ([]byte, bool) {
	digits, exponent, found := strings.Cut(text, "e")
	if !found {
		exponent = "0"
	}
	dst = append(append(append(dst, digits...), 'e'), exponent...)
	return dst, isFixedPoint(digits) && isDigits(strings.TrimPrefix(exponent, "-"))
}

// appendDecimalSQL writes a bare literal, which takes more digits than a CAST
// allows. The point is what makes it a DECIMAL.
func appendDecimalSQL(dst []byte, text string) []byte {
	text, negative := strings.CutPrefix(text, "-")
	if negative {
		dst = append(dst, '-')
	}
	if strings.IndexByte(text, '.') < 0 {
		return append(append(dst, text...), '.')
	}
	// A zero before the point would use up nine of the 81 digits.
	return append(dst, strings.TrimPrefix(text, "0")...)
}
