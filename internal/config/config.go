// Package config turns a freedoor.yaml, or the flags that stand in for one,
// into checked settings. It connects to nothing: the checks that need a server are in package doctor.
//
// Start with Load or FromFlags, which both return a Config. Load parses the YAML (syntax.go), turns it into a
// tree of nodes that know their line (tree.go, node.go), and hands each key to a reader (readConfig).
// A new setting is one more entry in a keys map. Config.Changes compares two configurations for a reload.
package config

import (
	"fmt"
	"time"

	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mapping/twoway"
)

// DefaultListen is where the REST API is served unless the user says otherwise.
const DefaultListen = "127.0.0.1:8080"

const (
	defaultAuditRetention   = 365 * 24 * time.Hour
	defaultRejectRetention  = 90 * 24 * time.Hour
	defaultReceiptRetention = 7 * 24 * time.Hour
)

// Config is everything that a process is told at its start.
type Config struct {
	Listen string
	// Token is empty only if Listen is a loopback address.
	Token endpoint.Secret
	// ReadToken lets its holder look, and change nothing. It may be empty.
	ReadToken endpoint.Secret
	// TLS has the API's Cert and Key, or nothing for plain HTTP.
	TLS endpoint.TLSFiles
	// AuditRetention is how long the audit log keeps an entry.
	AuditRetention time.Duration
	// RejectRetention is how long a reject is kept.
	RejectRetention time.Duration
	// State is the server that keeps freedoor's own tables.
	State     endpoint.Endpoint
	Pipelines []Pipeline
	Schedules []Schedule
	Alerts    Alerts
	// JSONLogs writes the log as one JSON object a line.
	JSONLogs bool
}

// Pipeline copies tables from its sources into one target.
type Pipeline struct {
	Name string
	// Unnamed says that Name is the flag form's default, and RenamedFrom is an earlier one, or empty.
	Unnamed     bool
	RenamedFrom string

	From   []Source
	To     Target
	Router *route.Router
	// DoorDeleteAlways makes a D request delete a row that the source still has.
	DoorDeleteAlways bool
	DDL              DDL
	OnError          OnError
	TwoWay           twoway.Channel
	// MaxDeletes bounds what a resync or a recovery deletes. It is nil unless the user gives it.
	MaxDeletes *int64
	// TrashRetention is how long a MySQL target keeps the rows that a DROP, a TRUNCATE, a resync or a recovery
	// removes. Zero keeps none.
	TrashRetention time.Duration
	// MaxWorkers is the most large look-ups that each stream runs at once. It is 0 unless the user gives it.
	MaxWorkers int
	OtherTool
	// NoSpotChecks says that the streams do not compare samples of what they write.
	NoSpotChecks bool
}

// Admits refuses a kind of job that the target does not support.
func (p Pipeline) Admits(kind job.Kind) error {
	if kind == job.Verification && p.To.TakesMessages() {
		return fmt.Errorf("pipeline %s sends messages, which cannot be read back and compared; "+
			"a backfill sends the rows again", p.Name)
	}
	return nil
}

// DDL is what a schema change does to the target.
type DDL uint8

// The choices.
const (
	ApplyDDL DDL = iota
	StopAtDDL
	IgnoreDDL
)

// Source is a server whose binlog is followed.
type Source struct {
	Name string
	// RenamedFrom is an earlier name, or empty.
	RenamedFrom string
	Endpoint    endpoint.Endpoint
	// Standby are replicas, one of which may be promoted in its place.
	Standby []endpoint.Endpoint
	// ReadOnly forbids every write to it, and WritesReplica allows them even if it is a replica.
	ReadOnly, WritesReplica bool

	Start Start
	// EqualAtStart says that the target has just the rows that the source had at Start. Only a cutover sets it.
	EqualAtStart bool
	// BufferRetention is how long rows that people insert stay in retl_buffer.
	// Zero is for ever.
	BufferRetention time.Duration
	// ReceiptRetention is how long a receipt stays in retl_receipt.
	ReceiptRetention time.Duration
}
