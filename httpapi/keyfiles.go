package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/pkresolver/keyfile"
)

// keyFileHandlers take the requests and verifications whose body is a key file. Such a body may have any size, so
// it does not go through huma. This process reads it, and hands the keys to the pipeline's holder in batches.
type keyFileHandlers struct {
	finder   finder
	store    *state.Store
	describe holderCall[runner.TableQuery, runner.KeyFileTable]
	take     holderCall[runner.KeyBatch, []keyfile.BadKey]
}

func newKeyFileHandlers(f finder, store *state.Store, jobs *runner.Runner) keyFileHandlers {
	describe := func(ctx context.Context, _ *pipeline.Pipeline, query runner.TableQuery) (runner.KeyFileTable, error) {
		return jobs.KeyFileTable(ctx, query)
	}
	take := func(ctx context.Context, _ *pipeline.Pipeline, batch runner.KeyBatch) ([]keyfile.BadKey, error) {
		return jobs.TakeKeys(ctx, batch)
	}
	return keyFileHandlers{
		finder:   f,
		store:    store,
		describe: atHolder(f.dispatcher, "key-table", repeatable, describe),
		take:     atHolder(f.dispatcher, "take-keys", repeatable, take),
	}
}

// KeyFileReceipt answers a request whose body is a key file.
type KeyFileReceipt struct {
	runner.Receipt
	KeyFileSummary
}

// KeyFileJob answers a verification whose body is a key file.
type KeyFileJob struct {
	job.Job
	KeyFileSummary
}

func (h keyFileHandlers) request(x *keyFileExchange) {
	receipt, err := h.requestKeys(x)
	finish(x, KeyFileReceipt{receipt, x.summary}, err)
	if err == nil {
		outcome, _ := json.Marshal(KeyFileReceipt{receipt, x.summary.withoutLines()}) // Plain data always marshals.
		noteOutcome(x.r.Context(), string(outcome))
	}
}

func (h keyFileHandlers) requestKeys(x *keyFileExchange) (runner.Receipt, error) {
	var query tableParameters
	var typeName string
	if err := parseQuery(x.r, requestParameters(&query, &typeName)); err != nil {
		return runner.Receipt{}, err
	}
	requestType, err := runner.ParseRequestType(typeName)
	if err != nil {
		return runner.Receipt{}, err
	}
	table, err := h.findTable(x.r.Context(), query)
	if err != nil {
		return runner.Receipt{}, err
	}
	taken, err := h.read(x, table, runner.KeyBatch{Type: requestType}, io.Discard)
	if err != nil && taken.keys > 0 {
		problem := asProblem(err)
		problem.Detail += fmt.Sprintf(". Up to line %d, %s queued; sending the same keys again does no harm",
			taken.lastLine, fault.Count(taken.keys, "key is", "keys are"))
		err = &problem
	}
	receipt := runner.Receipt{Pipeline: table.Query.Pipeline, Source: table.Source, Table: table.Name, Keys: taken.keys}
	return receipt, err
}

func (h keyFileHandlers) verify(x *keyFileExchange) {
	j, err := h.verifyKeys(x)
	if err == nil {
		x.w.Header().Set("Location", location(j))
		noteOutcome(x.r.Context(), location(j))
	}
	finish(x, KeyFileJob{j, x.summary}, err)
}

func (h keyFileHandlers) verifyKeys(x *keyFileExchange) (job.Job, error) {
	ctx := x.r.Context()
	var query tableParameters
	order := state.Order{Kind: job.Verification, Key: x.r.Header.Get("Idempotency-Key"), Upload: rand.Text()}
	if err := parseQuery(x.r, verifyParameters(&query, &order.Request)); err != nil {
		return job.Job{}, err
	}
	if len(order.Key) > maxIdempotencyKey {
		return job.Job{}, job.Refuse(job.ErrInvalid, "Idempotency-Key is longer than %d bytes", maxIdempotencyKey)
	}
	table, err := h.findTable(ctx, query)
	if err != nil {
		return job.Job{}, err
	}
	order.Request.Selection = table.Query.Selection
	order.Request.Tables = []string{table.Query.Table}
	if err := order.Request.Check(); err != nil {
		return job.Job{}, job.Refuse(job.ErrInvalid, "%v", err)
	}
	defer h.discard(ctx, order.Upload)
	digest := sha256.New()
	taken, err := h.read(x, table, runner.KeyBatch{Upload: order.Upload}, digest)
	if err != nil {
		return job.Job{}, err
	}
	order.Request.Keys = &job.ChosenKeys{Count: int64(taken.keys), Digest: hex.EncodeToString(digest.Sum(nil)[:16])}
	return h.finder.submit(ctx, order)
}

// discard deletes an upload that no job has taken, even if its caller has gone.
func (h keyFileHandlers) discard(ctx context.Context, upload string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	_ = h.store.JobKeys.Discard(ctx, upload) // it expires too
}

func (h keyFileHandlers) findTable(ctx context.Context, in tableParameters) (runner.KeyFileTable, error) {
	if in.table == "" {
		return runner.KeyFileTable{}, job.Refuse(job.ErrInvalid, "name the table in the URL, as ?table=shop.orders")
	}
	query := runner.TableQuery{Selection: job.Selection{Pipeline: in.pipeline, Source: in.source}, Table: in.table}
	name, err := h.finder.find(ctx, query)
	if err != nil {
		return runner.KeyFileTable{}, err
	}
	return h.describe(ctx, name, query)
}

// takenKeys is how far the holder has taken a file's keys.
type takenKeys struct {
	keys     int
	lastLine int64
}

var errOnlyBadKeys = job.Refuse(job.ErrInvalid, "the file has no good key")

// read hands a file's keys to the holder, in batches that are like the given one. It writes them to digest too.
func (h keyFileHandlers) read(
	x *keyFileExchange, table runner.KeyFileTable, batch runner.KeyBatch, digest io.Writer,
) (taken takenKeys, _ error) {
	file, err := keyfile.Open(x, table.Columns, batch.Type == 'D')
	if err != nil {
		return taken, fileProblem(err)
	}
	x.summary.describe(table.Columns, file.HeaderLine())
	batch.Query = table.Query
	batch.Shape = table.Shape
	var readErr error
	for ; readErr == nil; batch.Number++ {
		var lines keyfile.Batch
		lines, readErr = file.Read()
		if x.readErr != nil { // the client has probably gone
			return taken, fileProblem(x.readErr)
		}
		if len(lines.Keys) > 0 {
			batch.Keys = lines.Keys
			bad, err := h.take(x.r.Context(), table.Query.Pipeline, batch)
			if err != nil {
				return taken, err
			}
			taken.keys += len(lines.Keys) - len(bad)
			taken.lastLine = lines.Keys[len(lines.Keys)-1].Line
			lines.WriteKeys(digest)
			lines.Bad = append(lines.Bad, bad...)
			slices.SortFunc(lines.Bad, func(a, b keyfile.BadKey) int { return cmp.Compare(a.Line, b.Line) })
		}
		if err := x.report(lines.Bad); err != nil {
			return taken, err
		}
	}
	switch {
	case readErr != io.EOF: //nolint:errorlint // only io.EOF itself is the end
		return taken, fileProblem(readErr)
	case taken.keys == 0 && x.summary.BadKeys > 0:
		return taken, errOnlyBadKeys
	default:
		return taken, nil
	}
}

// fileProblem gives an error of reading a file its status.
func fileProblem(err error) error {
	if _, isFormat := errors.AsType[*keyfile.FormatError](err); isFormat {
		return huma.Error422UnprocessableEntity(err.Error())
	}
	return huma.NewError(http.StatusRequestTimeout, "the file did not arrive whole: "+err.Error())
}
