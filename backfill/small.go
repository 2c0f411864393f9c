package backfill

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
)

// A step costs several commits and round trips, however few its rows are. So small tables take one step together.
const (
	// SmallRows are the most of a small table.
	SmallRows = 200
	// FewTables are the fewest that are worth a group, and groupTables the most of one.
	FewTables, groupTables = 8, 64
)

// Size is what a table was found to hold.
type Size struct {
	// Rows were counted only up to a limit.
	Rows int
	// FitsBuffer says that PK_DATA can hold each of their keys.
	FitsBuffer bool
}

// smallTables asks for the small ones of a job's tables. It only ever takes a whole table. Any that is not
// plainly small, or that the source refuses, is left to its own tableWalk, which also explains errors.
type smallTables struct {
	helper  *Helper
	session Session
	queue   *queue
}

// member is a table in a group.
type member struct {
	progress *job.Table
	mapping  sink.Mapping
	rows     int
}

func (s smallTables) run(ctx context.Context, tables []job.Table) error {
	h := s.helper
	var candidates []*job.Table
	for i := range tables {
		if t := &tables[i]; t.State == job.Queued && t.RowsTotal <= SmallRows {
			candidates = append(candidates, t)
		}
	}
	if len(candidates) < FewTables || h.Where.SQL != "" {
		return nil
	}
	for group := range slices.Chunk(candidates, groupTables) {
		if err := h.Pacer.Wait(ctx, h.Stream); err != nil || h.Pacer.Limited() {
			return err
		}
		if err := s.step(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

func (s smallTables) step(ctx context.Context, group []*job.Table) error {
	members, err := s.measure(ctx, group)
	if err != nil || len(members) == 0 {
		return unlessOfATable(err)
	}
	var inBuffer []sink.Mapping
	for _, m := range members {
		if m.rows > 0 && s.session.BeforeTable != nil {
			if err := s.session.BeforeTable(ctx, m.mapping); err != nil {
				return err
			}
		}
		if m.rows > 0 && m.progress.Method == job.Buffer {
			inBuffer = append(inBuffer, m.mapping)
		}
	}
	if len(inBuffer) > 0 {
		if err := s.session.Source.InsertWhole(ctx, s.helper.Job.Tag, inBuffer); err != nil {
			return unlessOfATable(err)
		}
	}
	return s.save(ctx, members)
}

// unlessOfATable drops an error that one table may have caused.
func unlessOfATable(err error) error {
	if mysqlconn.Refused(err) || mysqlconn.Contended(err) {
		return nil
	}
	return err
}

// measure returns those of the tables that are small, and that their methods can copy.
func (s smallTables) measure(ctx context.Context, group []*job.Table) (small []member, err error) {
	door, source := s.session.Door, s.session.Source
	var members []member
	var mappings []sink.Mapping
	for _, t := range group {
		m, exists := door.Table(t.Name)
		if exists && !m.Source.Keyless() && door.SetAside(t.Name) == nil {
			ChooseMethod(t, m, t.Method, source.ReadOnly())
			members = append(members, member{progress: t, mapping: m})
			mappings = append(mappings, m)
		}
	}
	if len(members) == 0 {
		return nil, nil
	}
	sizes, err := source.Sizes(ctx, mappings, SmallRows+1)
	if err != nil {
		return nil, err
	}
	for i, m := range members {
		m.rows = sizes[i].Rows
		if m.rows <= SmallRows && (sizes[i].FitsBuffer || m.progress.Method == job.Range) {
			small = append(small, m)
		}
	}
	return small, nil
}

// save ends the walks of the tables, and queues those that go by range.
func (s smallTables) save(ctx context.Context, members []member) error {
	id := s.helper.Job.ID
	var tables []*job.Table
	var chunks []retl.Chunk
	for _, m := range members {
		definition := m.mapping.Source
		m.progress.Walk = job.Walk{Shape: definition.KeyShape(), Rows: int64(m.rows), Ended: true}
		tables = append(tables, m.progress)
		if m.rows > 0 && m.progress.Method == job.Range {
			whole := openTable{definition: definition}
			chunks = append(chunks, whole.chunks(id, Step{Rows: m.rows})...)
		}
	}
	return s.queue.addGroup(ctx, tables, chunks)
}
