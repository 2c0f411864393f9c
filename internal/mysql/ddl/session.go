package ddl

import (
	"bytes"
	"encoding/binary"
)

// Session holds the settings under which a statement ran. A collation is given
// by its number, and is 0 if the event does not record it.
type Session struct {
	// Schema is the default one, which completes unqualified names.
	Schema  string
	SQLMode uint64
	// ClientCollation tells the character set of the statement's text.
	ClientCollation  int
	ServerCollation  int
	UTF8MB4Collation int // MySQL's default_collation_for_utf8mb4
	// These are not among the status variables, and tell a CREATE TABLE that the server wrote from a client's.
	InTransaction, UsedTemporaryTable, HasGTID bool

	connectionCollation                 int
	explicitTimestamps, knowsTimestamps bool // MySQL's explicit_defaults_for_timestamp
	flags                               uint32
	// charsetCollations is MariaDB's character_set_collations, as pairs of
	// two-byte numbers: a character set's, then its collation's.
	charsetCollations string
	unfinishedAlter   bool
	// timeZone is recorded only if the statement used it.
	timeZone string
	// usedSchemas are names that each end in a zero byte.
	usedSchemas string
}

// Bits of sql_mode.
const (
	modeRealAsFloat        = 1 << 0
	modePipesAsConcat      = 1 << 1
	modeANSIQuotes         = 1 << 2
	modeIgnoreSpace        = 1 << 3
	modeNoBackslashEscapes = 1 << 20
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeHighNotPrecedence  = 1 << 29

	modeNoUnsignedSubtraction  = 1 << 6
	modeStrict                 = 1<<21 | 1<<22
	modeNoZeroInDate           = 1 << 23
	modeNoZeroDate             = 1 << 24
	modeAllowInvalidDates      = 1 << 25
	modePadChar                = 1 << 31
	modeTimeTruncateFractional = 1 << 32 // MySQL's
	modeEmptyStringIsNull      = 1 << 32 // MariaDB's
	modeTimeRoundFractional    = 1 << 34 // MariaDB's
)

const flagNoForeignKeyChecks = 1 << 26

// ChecksForeignKeys reports whether foreign_key_checks was on.
func (s Session) ChecksForeignKeys() bool { return s.flags&flagNoForeignKeyChecks == 0 }

// The codes of the status variables that are read, or that vary in size.
const (
	statusFlags              = 0
	statusSQLMode            = 1
	statusOldCatalog         = 2
	statusCharsets           = 4
	statusTimeZone           = 5
	statusCatalog            = 6
	statusInvoker            = 11
	statusUpdatedSchemas     = 12
	statusExplicitTimestamps = 16
	statusUTF8MB4Collation   = 18
	statusAlterFlags         = 130
	statusCharsetCollations  = 131
)

// Under binlog_alter_two_phase, MariaDB logs an ALTER when it starts and again
// when it ends, and tells which in statusAlterFlags.
const (
	alterStarted    = 1 << 1
	alterCommitted  = 1 << 2
	alterRolledBack = 1 << 3
)

// statusSizes has the variables of fixed size. Codes from 128 are MariaDB's.
var statusSizes = [256]uint8{
	statusFlags: 4, statusSQLMode: 8, 3: 4, statusCharsets: 6, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3,
	statusExplicitTimestamps: 1, 17: 8, statusUTF8MB4Collation: 2, 19: 1, 20: 1, 128: 3, 129: 8,
}

// ReadSession decodes the status variables of a Query event. Like a replica,
// it stops at the first that it does not know, for they carry no length.
func ReadSession(schema string, statusVars []byte) Session {
	session := Session{Schema: schema}
	for len(statusVars) > 1 {
		code, rest := statusVars[0], statusVars[1:]
		size := statusSize(code, rest)
		if size == 0 || size > len(rest) {
			break
		}
		session.set(code, rest[:size])
		statusVars = rest[size:]
	}
	return session
}

func (s *Session) set(code byte, value []byte) {
	switch code {
	case statusFlags:
		s.flags = binary.LittleEndian.Uint32(value)
	case statusSQLMode:
		s.SQLMode = binary.LittleEndian.Uint64(value)
	case statusCharsets:
		s.ClientCollation = int(binary.LittleEndian.Uint16(value))
		s.connectionCollation = int(binary.LittleEndian.Uint16(value[2:]))
		s.ServerCollation = int(binary.LittleEndian.Uint16(value[4:]))
	case statusUpdatedSchemas:
		s.usedSchemas = string(value[1:])
	case statusTimeZone:
		s.timeZone = string(value[1:])
	case statusExplicitTimestamps:
		s.explicitTimestamps, s.knowsTimestamps = value[0] != 0, true
	case statusUTF8MB4Collation:
		s.UTF8MB4Collation = int(binary.LittleEndian.Uint16(value))
	case statusAlterFlags:
		s.unfinishedAlter = value[0]&(alterStarted|alterRolledBack) != 0
	case statusCharsetCollations:
		s.charsetCollations = string(value[1:])
	}
}

// statusSize measures the value at the start of data, which is not empty. It
// returns 0 if it cannot.
func statusSize(code byte, data []byte) int {
	first := int(data[0])
	switch code {
	case statusOldCatalog:
		return first + 2
	case statusTimeZone, statusCatalog:
		return first + 1
	case statusInvoker: // a user, then a host
		if first+1 >= len(data) {
			return 0
		}
		return first + 2 + int(data[first+1])
	case statusUpdatedSchemas:
		const tooManyToList = 254
		size := 1
		for i := 0; i < first && first != tooManyToList; i++ {
			end := bytes.IndexByte(data[size:], 0)
			if end < 0 {
				return 0
			}
			size += end + 1
		}
		return size
	case statusAlterFlags:
		if first&(alterCommitted|alterRolledBack) != 0 { // with the number of its start
			return 1 + 8
		}
		return 1
	case statusCharsetCollations:
		return 1 + 4*first
	default:
		return int(statusSizes[code])
	}
}
