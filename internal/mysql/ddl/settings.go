package ddl

import (
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

// Settings are those of a statement's session that decide what it makes of values and
// defaults. Another server needs them to give its clauses the same effect. Their JSON is stored.
type Settings struct {
	// Modes are words of sql_mode.
	Modes []string `json:"modes,omitempty"`
	// ClearsInvalidDates says that a copy of the table turns a date such as February 31 into zeros.
	ClearsInvalidDates bool `json:"clears_invalid_dates,omitempty"`
	// TruncatesTime says that digits of a second that do not fit are cut off, not rounded.
	TruncatesTime bool `json:"truncates_time,omitempty"`
	// ImplicitTimestamps is explicit_defaults_for_timestamp=OFF, in a statement that defines a TIMESTAMP.
	ImplicitTimestamps bool `json:"implicit_timestamps,omitempty"`
	// TimeZone is the session's time_zone, or empty if the statement did not use it.
	TimeZone string `json:"time_zone,omitempty"`
	// Offset is that zone's when the statement ran, such as +08:00. Only the source can tell
	// it for a zone with a name, so Statement.Settings leaves it empty.
	Offset string `json:"offset,omitempty"`
}

// Strict reports whether a value that does not fit was an error.
func (s Session) Strict() bool { return s.SQLMode&modeStrict != 0 }

// Settings returns those under which the statement ran.
func (s Statement) Settings() *Settings {
	session, mariaDB := s.dialect.session, s.dialect.server.MariaDB
	has := func(bit uint64) bool { return session.SQLMode&bit != 0 }
	settings := &Settings{
		TimeZone:           session.timeZone,
		ClearsInvalidDates: !session.Strict() && !has(modeAllowInvalidDates),
		TruncatesTime:      mariaDB && !has(modeTimeRoundFractional) || !mariaDB && has(modeTimeTruncateFractional),
	}
	if !mariaDB && s.dialect.server.Version < 50604 { // it has no fractions of a second
		settings.TruncatesTime = true
	}
	// In strict mode the modes about dates can only make a statement fail, and this one has succeeded.
	for _, mode := range []struct {
		name string
		on   bool
	}{
		{"NO_UNSIGNED_SUBTRACTION", has(modeNoUnsignedSubtraction)},
		{"PAD_CHAR_TO_FULL_LENGTH", has(modePadChar)},
		{"NO_ZERO_IN_DATE", has(modeNoZeroInDate) && !session.Strict()},
		{"NO_ZERO_DATE", has(modeNoZeroDate) && !session.Strict()},
	} {
		if mode.on {
			settings.Modes = append(settings.Modes, mode.name)
		}
	}
	if a := s.body(); a != nil && !s.dialect.nullableTimestamps() {
		isTimestamp := func(c columnClause) bool { return c.spec.Type == "timestamp" }
		settings.ImplicitTimestamps = slices.ContainsFunc(a.columns, isTimestamp)
	}
	return settings
}

// MayRecompute reports whether an ALTER may have given a stored column such as DATE(ts) other values. A server computes
// it anew when it copies the table, in the session's time zone. The event names that zone only if it was used.
func (s Statement) MayRecompute(table *change.Table) bool {
	isGenerated := func(c change.Column) bool { return c.Generated }
	isTimestamp := func(c change.Column) bool { return c.Kind() == change.Timestamp }
	return s.alteration != nil && s.dialect.session.timeZone != "" &&
		slices.ContainsFunc(table.Columns, isGenerated) && slices.ContainsFunc(table.Columns, isTimestamp)
}

// AlgorithmCopy is the clause that has a server copy a table.
const AlgorithmCopy = "ALGORITHM=COPY"

// ForcesCopy reports whether an ALTER has AlgorithmCopy, which its Clauses leave out.
func (s Statement) ForcesCopy() bool { return s.alteration != nil && s.alteration.forcesCopy }

// MayClearDates reports whether an ALTER may have turned dates of a table into zeros. Outside
// strict mode a server does that when it copies the table, and no event says whether it did.
func (s Statement) MayClearDates(table *change.Table) bool {
	a, session := s.alteration, s.dialect.session
	keepsAllDates := session.SQLMode&(modeAllowInvalidDates|modeNoZeroInDate) == modeAllowInvalidDates
	if a == nil || session.Strict() || keepsAllDates {
		return false
	}
	copying := []Op{ChangeColumn, Convert, DropPrimary, AddPrimary, AddCheck, AddForeign, Partition}
	copies := a.forcesCopy || a.engine != nil || slices.ContainsFunc(a.clauses, func(c Clause) bool {
		return slices.Contains(copying, c.Op) || c.Generation != "" || c.Varies
	})
	return copies && slices.ContainsFunc(table.Columns, func(c change.Column) bool {
		return c.Kind() == change.Date || c.Kind() == change.DateTime
	})
}
