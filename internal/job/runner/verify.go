package runner

import (
	"cmp"
	"context"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/verify"
	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/sink"
)

// verify compares a job's tables, and repairs them if it is to. It returns what the repair has left undone.
func (a attempt) verify(ctx context.Context, j *job.Job, conditions map[string]where.Condition) (string, error) {
	if err := a.saveStartPositions(ctx, j); err != nil {
		return "", err
	}
	target := a.pipeline.Target()
	judge, sources, err := target.Judge(ctx, a.pacer)
	if err != nil {
		return "", err
	}
	v := &verify.Verifier{
		Judge:       judge,
		Job:         j,
		Where:       conditions,
		Digester:    target.Digester(),
		Store:       a.store.Findings,
		Mends:       a.store.Findings,
		Keys:        a.store.Keys,
		Pacer:       a.pacer,
		AwaitChunks: func(ctx context.Context) error { return a.pipeline.AwaitJob(ctx, j.ID) },
	}
	if j.Request.Resync != nil && j.Request.DeleteLimit() > 0 {
		v.MaxReplaced = target.DeleteLimit(job.AnyDeletes)
	}
	for _, stream := range a.pipeline.Streams() {
		v.Streams = append(v.Streams, verifyStream{Stream: stream, target: target, job: j, lag: sources[stream.Name()]})
	}
	if err := a.besideStructure(ctx, j, judge, sources, v.Find); err != nil {
		return "", err
	}
	if err := a.saveEndPositions(ctx, j); err != nil {
		return "", err
	}
	if j.Differences.Total() > 1 {
		if err := a.store.Findings.Sort(ctx, j.ID); err != nil {
			return "", err
		}
	}
	var undone string
	if j.Request.Repair {
		undone, err = v.Repair(ctx)
		if err != nil {
			return "", err
		}
	}
	// A resync does not fail for such a table, which gets another when it returns.
	if j.Request.Resync != nil && len(v.SetAside) > 0 {
		return cmp.Or(undone, v.SetAside[0].Error()), nil
	}
	return undone, passedOver(v.SetAside)
}

// saveStartPositions first waits until the target has what was committed before the job began.
// Otherwise all those changes would be suspects.
func (a attempt) saveStartPositions(ctx context.Context, j *job.Job) error {
	if len(j.Positions) > 0 { // an earlier attempt has done so
		return nil
	}
	for _, stream := range a.pipeline.Streams() {
		if _, err := flush(ctx, stream); err != nil {
			return err
		}
		j.Positions = append(j.Positions, job.Span{Source: stream.Name(), From: stream.Position()})
	}
	return a.store.Jobs.SaveSpans(ctx, j)
}

func (a attempt) saveEndPositions(ctx context.Context, j *job.Job) error {
	for i, span := range j.Positions {
		stream, err := a.pipeline.Stream(span.Source)
		if err == nil && span.To == nil {
			j.Positions[i].To = new(stream.Position())
		}
	}
	return a.store.Jobs.SaveSpans(ctx, j)
}

// verifyStream is a Stream as package verify needs it.
type verifyStream struct {
	Stream
	target Target
	job    *job.Job
	// lag is nil unless another tool writes the target.
	lag *lag.Source
}

func (s verifyStream) Session() (verify.Session, error) {
	session, err := s.Stream.Session()
	if err != nil {
		return verify.Session{}, err
	}
	result := verify.Session{
		Door:     session.Door,
		Source:   verify.MySQLSource{DB: session.Source},
		Comparer: session.Comparer,
		Counter:  session.Counter,
		Lag:      s.lag,
	}
	if s.target.KeepsDeletesOf(s.job) {
		result.KeepDeleted = func(ctx context.Context, rows []sink.Place) error {
			return s.target.KeepDeleted(ctx, s.job, session.Source, rows)
		}
	}
	return result, nil
}
