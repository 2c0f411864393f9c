package retl

import "github.com/freedoor/freedoor/internal/change"

// Reason is why something was not done.
type Reason string

// The reasons.
const (
	UnknownTable  Reason = "unknown_table"
	BadType       Reason = "bad_type"
	BadKey        Reason = "bad_key"
	NotInSource   Reason = "not_in_source"
	StillInSource Reason = "still_in_source"
	// KeyClash is a key that two shards of one target table hold.
	KeyClash Reason = "key_clash"
	// Refused is a change or row that could not be applied, and was not to stop the stream.
	Refused Reason = "refused"
	// Skipped is one that did stop it, until a user said to go on.
	Skipped Reason = "skipped"
	// DDLRefused is an index, a constraint or an option that the target does without.
	DDLRefused Reason = "ddl_refused"
	// TargetRestored is a target that went back to an older state.
	TargetRestored Reason = "target_restored"
	// RowsNotLogged is a statement that changed rows which the binlog does not list.
	RowsNotLogged Reason = "rows_not_logged"
	// TableRenamed is a table that was renamed out of the pipeline, and whose copy stays.
	TableRenamed Reason = "table_renamed"
)

// Reject records a request that was not carried out, or a change that was not
// copied. The stream goes on.
type Reject struct {
	BufferID int64
	Job      int64
	Table    string
	// Type and Key are as they were asked for; Key's parts are joined as in PK_DATA.
	Type string
	Key  string
	// Stored is the key of a refused row, under the KeyShape Shape.
	Stored  change.Key
	Shape   string
	Reason  Reason
	Message string
}
