package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// catalog is the pipeline's tables, as the streams and the target had them when it was loaded.
type catalog struct {
	byName map[string]*shard
	// byTarget lists every source table of each target table.
	byTarget map[change.TableName][]*shard
	where    map[string]where.Condition
	// targets is nil if the target cannot compute digests.
	targets sink.DigestTables
	// chosenKeys is for each unit.
	chosenKeys bool
	// lagging is for each unit too.
	lagging *lagging
}

func (v *Verifier) loadCatalog(ctx context.Context) (*catalog, error) {
	c := &catalog{byName: map[string]*shard{}, byTarget: map[change.TableName][]*shard{}, where: v.Where}
	c.chosenKeys = v.Job.Request.Keys != nil
	if v.Judge != nil {
		v.lagging = cmp.Or(v.lagging, &lagging{verifier: v})
		c.lagging = v.lagging
	}
	for _, stream := range v.Streams {
		session, err := stream.Session()
		if err != nil {
			return nil, err
		}
		for _, m := range session.catalog().Tables() {
			c.add(&shard{mapping: m, stream: stream, session: &session})
		}
	}
	var mappings []sink.Mapping
	for i := range v.Job.Tables {
		t := &v.Job.Tables[i]
		if s := c.shard(t.Source, t.Name); s != nil {
			s.progress = t
			mappings = append(mappings, s.mapping)
		}
	}
	if v.Digester == nil {
		return c, nil
	}
	var err error
	c.targets, err = v.Digester.Tables(ctx, mappings)
	return c, err
}

func (c *catalog) add(s *shard) {
	c.byName[s.mapping.Shard] = s
	for _, to := range s.mapping.Copies() {
		c.byTarget[to.Into] = append(c.byTarget[to.Into], s)
	}
}

// shard returns nil if the table has been dropped or renamed.
func (c *catalog) shard(source string, table change.TableName) *shard {
	return c.byName[sink.ShardName(source, table)]
}

// explainError returns an error that fails the job only if no shard of the table has changed since the
// catalog was loaded. Otherwise a schema change may be the cause, and another attempt may succeed.
func (c *catalog) explainError(ctx context.Context, of *shard, err error, cure fault.Phrase) error {
	if !fault.Is(err) && !mysqlconn.Refused(err) {
		return retl.Locked(of.table().Name, err)
	}
	flushed := map[*Session]bool{}
	for _, s := range c.byTarget[of.mapping.Into] {
		if !flushed[s.session] {
			if err := s.session.catalog().Flush(ctx); err != nil {
				return err
			}
			flushed[s.session] = true
		}
		if s.redefined() {
			return retl.ErrRedefined
		}
	}
	return of.session.catalog().ExplainError(ctx, of.table(), err, cure)
}

// openUnit returns the unit that a shard of the job belongs to.
func (c *catalog) openUnit(ctx context.Context, of *shard) (*unit, error) {
	u := &unit{shards: c.sharingKeys(of), readers: map[*shard]*readers{}, chosenKeys: c.chosenKeys, lagging: c.lagging}
	lead := u.lead()
	for _, s := range u.shards {
		if s.table().KeyShape() != lead.table().KeyShape() {
			const cure = "give every shard the same primary key"
			return nil, fault.JobFailed.
				Cause("its key is not like that of %s", lead.mapping.Shard).
				Cure(cure).
				In(s.table().Name)
		}
		condition := c.where[s.stream.Name()]
		if s.progress == nil { // the job may not have read the clock of this shard's source
			condition = c.where[lead.stream.Name()]
		}
		sql, err := condition.For(s.table())
		if err != nil {
			return nil, fault.JobFailed.Wrap(err).Cure("start a new job").In(s.table().Name)
		}
		u.readers[s] = &readers{
			where:  sql,
			narrow: condition.Narrow(s.table()),
			source: s.session.Source.Table(s.table(), sql),
		}
	}
	transformed := slices.ContainsFunc(u.shards, func(s *shard) bool { return s.mapping.Transformed() })
	if c.targets == nil || transformed {
		return u, openForRows(ctx, u)
	}
	return u, openForDigests(u, c.targets)
}

// sharingKeys returns a shard and all that share keys with it on the target, those of the job first.
// The order is the same whichever of them is given.
func (c *catalog) sharingKeys(of *shard) []*shard {
	if !of.mapping.SharesKeys() {
		return []*shard{of}
	}
	var all []*shard
	for _, to := range of.mapping.Copies() {
		all = append(all, c.byTarget[to.Into]...)
	}
	if len(of.mapping.Also) > 0 {
		slices.SortFunc(all, func(a, b *shard) int { return strings.Compare(a.mapping.Shard, b.mapping.Shard) })
	}
	var inJob, outside []*shard
	for _, s := range slices.Compact(all) {
		if s.progress != nil {
			inJob = append(inJob, s)
		} else {
			outside = append(outside, s)
		}
	}
	return append(inJob, outside...)
}

func openForRows(ctx context.Context, u *unit) error {
	for _, s := range u.shards {
		if s.session.Comparer == nil {
			return sink.NotComparable(s.table())
		}
		target, err := s.session.Comparer.Copy(ctx, s.table())
		if err != nil {
			return err
		}
		u.readers[s].target = target
	}
	return nil
}

func openForDigests(u *unit, targets sink.DigestTables) error {
	salt := rand.Text()[:10]
	for _, s := range u.shards {
		target, err := targets.Copy(s.mapping)
		if err != nil {
			return err
		}
		read := u.readers[s]
		hashed := targets.Hashed(s.mapping, read.where, salt)
		read.target = target
		read.hasher = read.source.Hasher(salt, hashed.Columns)
		if s == u.lead() {
			onTarget := change.Table{Columns: hashed.Columns, Key: s.table().Key}
			sameOrder := onTarget.KeyShape() == s.table().KeyShape()
			u.digests = &digestTarget{name: hashed.Name, hasher: hashed.Hasher, sameOrder: sameOrder}
		}
	}
	return nil
}

// uncoveredRowsNote tells of the rows in a unit's target table that the job does not compare. It is
// empty if there are none.
func (c *catalog) uncoveredRowsNote(ctx context.Context, u *unit) (string, error) {
	m := u.lead().mapping
	if !u.whole() {
		return job.NotePartial(m.Into.String()), nil
	}
	shards := c.byTarget[m.Into]
	// The count may read the whole target, which a job with a where must be able to avoid.
	if m.ShardColumn == "" || u.lead() != shards[0] || u.readers[u.lead()].where != "" {
		return "", nil
	}
	names := make([]string, len(shards))
	for i, s := range shards {
		names[i] = s.mapping.Shard
	}
	rows, err := c.targets.RowsOfOtherShards(ctx, m, names)
	if err != nil || rows == 0 {
		return "", err
	}
	if rows == 1 {
		return fmt.Sprintf("1 row of %s names no present shard in %s, and is left alone", m.Into, m.ShardColumn), nil
	}
	const note = "%d rows of %s name no present shard in %s, and are left alone"
	return fmt.Sprintf(note, rows, m.Into, m.ShardColumn), nil
}
