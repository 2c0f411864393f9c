package verify

import (
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// shard is one source table of the pipeline, whether or not it is merged with others.
type shard struct {
	mapping sink.Mapping
	stream  Stream
	// session is shared by all the shards of the stream.
	session *Session
	// progress is nil if the job is not about this shard.
	progress *job.Table
}

func (s *shard) table() *change.Table { return s.mapping.Source }

// redefined reports whether a schema change has reached the table since the catalog was loaded.
func (s *shard) redefined() bool {
	now, _ := s.session.catalog().Table(s.table().Name)
	return now.Source != s.table()
}

// plain reports whether the table is compared by itself, key by key and as it is, and is not set aside.
func (s *shard) plain() bool {
	alone := !s.table().Keyless() && !s.mapping.SharesKeys() && !s.mapping.Transformed()
	return alone && !retl.IsAside(s.session.catalog().SetAside(s.table().Name))
}

// unit is what is compared as a whole: a target table, or the part of it that a shard column
// selects, and the source tables that should add up to it.
type unit struct {
	// shards has those of the job first. There are several only if they share keys on the target.
	shards  []*shard
	readers map[*shard]*readers
	// digests is nil if the unit is compared row by row.
	digests *digestTarget
	// chosenKeys says that the job is limited to keys which a user has named.
	chosenKeys bool
	// lagging is nil unless another tool writes the target.
	lagging *lagging
	// recorder is that of the walk through the unit. It is nil in a repair.
	recorder *recorder
}

// readers read one shard's rows on both sides.
type readers struct {
	// where is the job's condition for the table, and for its rows in the target.
	where string
	// narrow gives the part of it that an index can answer.
	narrow lookup.Narrow
	source SourceTable
	target sink.Copy
	// hasher is for the source. It is nil if the unit is compared row by row.
	hasher sink.Hasher
}

// digestTarget is the target's side of a unit that is compared by digests.
type digestTarget struct {
	name   change.TableName
	hasher sink.Hasher
	// sameOrder says that the target sorts keys as the source does.
	sameOrder bool
	// listed says that some side is read by the keys that an index has listed.
	listed bool
}

// lead is the shard whose progress holds the unit's place in the keys.
func (u *unit) lead() *shard { return u.shards[0] }

// whole reports whether the job is about every shard, or about named keys.
// Only then may it report a row that no shard has.
func (u *unit) whole() bool { return u.chosenKeys || u.shards[len(u.shards)-1].progress != nil }

// sources returns each of the shards' streams once.
func (u *unit) sources() []pace.Source {
	var sources []pace.Source
	for _, s := range u.shards {
		if !slices.ContainsFunc(sources, func(listed pace.Source) bool { return listed.Name() == s.stream.Name() }) {
			sources = append(sources, s.stream)
		}
	}
	return sources
}

// tables returns the progress of the shards that the job is about.
func (u *unit) tables() []*job.Table {
	var tables []*job.Table
	for _, s := range u.shards {
		if s.progress != nil {
			tables = append(tables, s.progress)
		}
	}
	return tables
}
