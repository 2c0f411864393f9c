package ddl

import (
	"slices"
	"strings"
)

// This file is || under PIPES_AS_CONCAT. It binds more tightly than any other operator that has two operands.

// operatorWords may stand between two operands.
var operatorWords = []string{
	"AND", "OR", "XOR", "NOT", "WHEN", "THEN", "ELSE", "LIKE", "REGEXP", "RLIKE", "BETWEEN", "DIV", "MOD",
}

// leadingWords are the other keywords that an operand may follow.
var leadingWords = []string{
	"BINARY", "BOTH", "CASE", "ESCAPE", "FOR", "FROM", "IN", "INTERVAL", "LEADING", "TRAILING",
}

// concatenation takes the like of -a || f(b) || 'c', and formats its operands. It takes nothing, and returns nil,
// unless it knows where each operand begins and ends. In MariaDB's ORACLE mode, || is not CONCAT.
func (p *parser) concatenation(before, last token) (operands []string) {
	if p.session.SQLMode&(modePipesAsConcat|modeOracle) != modePipesAsConcat || !p.beginsOperand(before, last) {
		return nil
	}
	ahead := p.over(p.tokens)
	var parts []*parser
	for len(parts) == 0 || ahead.accept("| |") {
		known := false
		parts = append(parts, ahead.taken(func() { known = ahead.skipOperand() }))
		if !known {
			return nil
		}
	}
	ends := ahead.peek().kind == symbolToken || ahead.at(operatorWords...) || ahead.at("IS", "IN", "END", "AS")
	if len(parts) < 2 || !ends {
		return nil
	}
	p.tokens = ahead.tokens
	for _, part := range parts {
		operands = append(operands, part.format())
	}
	return operands
}

// beginsOperand reports whether two tokens surely come before an operand, and are no part of it.
func (p *parser) beginsOperand(before, last token) bool {
	switch {
	case last.is("-"), last.is("+"):
		isKeyword := slices.ContainsFunc(slices.Concat(operatorWords, leadingWords), before.is)
		return !isKeyword && (before.kind != symbolToken || before.is(")"))
	case last.is("NOT"):
		return p.session.SQLMode&modeHighNotPrecedence == 0
	case last.kind == symbolToken:
		return !slices.Contains([]string{")", ".", "~", "!"}, last.text)
	default:
		return slices.ContainsFunc(operatorWords, last.is)
	}
}

// skipOperand passes a name, a literal, a function's call or a group in parentheses, with its signs and its
// collation. It reports false if something else comes next.
func (p *parser) skipOperand() bool {
	for p.at("-", "+", "~", "!", "BINARY") {
		p.next()
	}
	first := p.peek()
	if first.kind == symbolToken && !p.at("(", ".") || p.at(operatorWords...) || p.at("CASE", "INTERVAL", "IN") {
		return false
	}
	p.accept(".")
	last := p.peek()
	p.skip()
	if last.kind == wordToken && p.at("(") {
		p.skip()
	}
	for !first.is("(") && p.continuesValue(last) {
		last = p.next()
	}
	for p.accept("COLLATE", "- > >", "- >") {
		p.next()
	}
	return true
}

// continuesValue reports whether the next token belongs to the same literal or name as the last.
func (p *parser) continuesValue(last token) bool {
	next := p.peek()
	touches := next.start == last.end
	switch {
	case next.kind == stringToken:
		return last.kind == stringToken || touches || p.isIntroducer(last)
	case next.is("-"), next.is("+"): // the sign of an exponent
		return touches && last.isNumber() && strings.EqualFold(strings.TrimLeft(last.text, "0123456789"), "e")
	default:
		return next.is(".") || next.isName() && (last.kind == symbolToken && touches || p.isIntroducer(last))
	}
}
