package verify

import (
	"cmp"
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/retl/recount"
)

// sortMemory is what the rows of a table without a key may take before they go to a temporary file.
const sortMemory = 8 << 20

// judgedRows takes the place of a recount where another tool writes the target. It sorts the rows of both sides, and
// has the Judge confirm those whose numbers of copies differ.
type judgedRows struct {
	keylessTable
	// progress is told of the source's rows as they are read.
	progress func(rows int64) error
	visit    func(d recount.Difference, o lag.Outcome)
}

func (j judgedRows) run(ctx context.Context) error {
	v, s := j.verifier, j.shard
	condition, err := v.Where[s.stream.Name()].For(s.table())
	if err != nil {
		return fault.JobFailed.Wrap(err).Cure("start a new job").In(s.table().Name)
	}
	counted, err := s.session.Counter.Counted(ctx, s.table())
	if err != nil {
		return err
	}
	shard := lag.Shard{Source: s.session.Lag, Mapping: s.mapping, Counted: counted, Where: condition}
	sorter := multiset.NewSorter(len(s.table().Columns), sortMemory)
	defer sorter.Close()
	if err := j.sort(ctx, shard, sorter); err != nil {
		return err
	}
	var rows []change.Row
	size := 0
	err = sorter.Each(func(g multiset.Group) error {
		for _, d := range recount.Differences(&g) {
			rows = append(rows, d.Row)
			size += d.Row.Size()
		}
		if len(rows) < lag.BatchKeys && size < gatheredBytes {
			return nil
		}
		defer func() { rows, size = nil, 0 }()
		return j.confirm(ctx, shard, rows)
	})
	if err != nil {
		return err
	}
	return j.confirm(ctx, shard, rows)
}

func (j judgedRows) sort(ctx context.Context, shard lag.Shard, sorter *multiset.Sorter) error {
	pacer, hasher := j.verifier.Pacer.On(j.shard.stream), shard.NewHasher()
	if err := pacer.Wait(ctx); err != nil {
		return err
	}
	read := 0
	err := shard.ScanSource(ctx, func(row change.Row, _ bool) error {
		g := hasher.Group(row)
		g.Source = 1
		if err := sorter.Add(g); err != nil {
			return err
		}
		read++
		if read < pacer.Step() {
			return nil
		}
		defer func() { read = 0 }()
		pacer.Took(read)
		return cmp.Or(j.progress(int64(read)), pacer.Wait(ctx))
	})
	if err := cmp.Or(err, j.progress(int64(read))); err != nil {
		return err
	}
	return shard.Counted.Scan(ctx, shard.Where, func(row change.Row, _ bool) error {
		g := hasher.Group(row)
		g.Target = 1
		return sorter.Add(g)
	})
}

func (j judgedRows) confirm(ctx context.Context, shard lag.Shard, rows []change.Row) error {
	hasher := shard.NewHasher()
	suspected := []lag.Suspects{{Table: &lag.Table{Shards: []lag.Shard{shard}}, Rows: rows}}
	return j.verifier.Judge.Confirm(ctx, suspected, func(o lag.Outcome) error {
		d := recount.Difference{Sum: hasher.Sum(o.Row), Variant: hasher.Variant(o.Row), Row: o.Row, Missing: o.Copies}
		if o.Mismatch.Extra {
			d.Missing = -o.Copies
		}
		j.visit(d, o)
		return j.verifier.tell(ctx, o)
	})
}
