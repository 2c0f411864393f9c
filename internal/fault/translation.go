package fault

// Translation returns the text in each language.
func (t Text) Translation() Translation {
	return Translation{English: t.in(english), Chinese: t.in(chinese)}
}
