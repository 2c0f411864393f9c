package retl

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/retl/receipt"
)

// HighestJobTag is the highest TABLE_ID that tags a backfill's rows. Other
// negative ids mean what they do in Otter: use FULL_NAME.
const HighestJobTag = -1_000_000_000

// jobFinder is the part of a Store that the intake uses.
type jobFinder interface {
	JobOfTag(ctx context.Context, tag int) (int64, error)
}

// Requests is what the buffer rows of one batch have become.
type Requests struct {
	Chunks  []Chunk
	Orders  []Order
	Rejects []Reject
	// Receipts are those of the rejects, after the batch's reuses of IDs.
	Receipts receipt.Update
}

func (r Requests) empty() bool {
	return len(r.Chunks)+len(r.Orders)+len(r.Rejects)+r.Receipts.Size() == 0
}

// intake turns the buffer rows of one batch into chunks, orders and rejects. It does not parse their keys, so that a
// million of them do not delay live changes. Only the applier's goroutine uses it.
type intake struct {
	tables      *registry
	jobs        jobFinder
	neighbours  func() Neighbours
	generations generations
	orders      orderReader
	// deletes is nil unless a D row is to become a live delete.
	deletes *liveDeletes

	parser bufferParser
	// These are the batch's, and drain resets them.
	begun        bool
	destinations map[tableRef]*destination
	jobsByTag    map[int]int64
	requests     Requests
}

func newIntake(config Config, tables *registry) *intake {
	in := &intake{
		tables:      tables,
		jobs:        config.Store,
		neighbours:  config.Neighbours,
		generations: generations{store: config.Store},
		orders:      orderReader{tables: tables, neighbours: config.Neighbours, source: config.Source},
	}
	if config.DeleteAlways {
		in.deletes = &liveDeletes{source: config.Source}
	}
	return in
}

// destination is where the rows with one tableRef go.
type destination struct {
	table change.TableName
	job   int64
	// ignored says that the rows are for another pipeline, or for a job that has ended.
	ignored bool
	// unknown is why the rows name none of this pipeline's tables.
	unknown error

	// open is the chunk that is being filled, and keyBytes the size of its keys.
	open     Chunk
	keyBytes int
}

// begin comes before each step that adds to the batch.
func (in *intake) begin(ctx context.Context) error {
	if !in.begun {
		in.begun = true
		in.destinations = map[tableRef]*destination{}
		in.jobsByTag = map[int]int64{}
		in.deletes.beginBatch()
	}
	return in.generations.load(ctx)
}

// add takes inserts and updates of retl_buffer. It returns the live deletes that they stand for.
func (in *intake) add(ctx context.Context, changes []change.Change) (deletes []change.Change, err error) {
	if err := in.begin(ctx); err != nil {
		return nil, err
	}
	for _, c := range changes {
		row := in.parser.parse(c)
		request := in.generations.next(row)
		kind := strings.ToUpper(row.kind)
		if (kind == BackfillType || kind == RepairType) && !row.partial {
			if err := in.addOrder(ctx, row, request, c.Origin); err != nil {
				return nil, err
			}
			continue
		}
		to, err := in.destinationOf(ctx, row.table)
		if err != nil {
			return nil, err
		}
		switch {
		case to.ignored:
		case row.partial:
			in.reject(request, to.rejectOf(row, BadKey,
				"the binlog holds only a part of this buffer row: insert it again, with binlog_row_image=FULL"))
		case to.unknown != nil:
			in.reject(request, to.rejectOf(row, UnknownTable, to.unknown.Error()))
		case kind != "I" && kind != "U" && kind != "D":
			message := fmt.Sprintf("TYPE is %q: use I, U or D for a key, or B or R for a job", row.kind)
			in.reject(request, to.rejectOf(row, BadType, message))
		case kind == "D" && in.deletes != nil && in.hasKey(to.table):
			deletes, err = in.appendDelete(ctx, deletes, row, request, to, c.At)
			if err != nil {
				return nil, err
			}
		default:
			in.addEntry(to, request.Generation, Entry{BufferID: row.id, Type: kind[0], Key: row.pkData})
		}
	}
	return deletes, nil
}

func (in *intake) hasKey(table change.TableName) bool {
	m, _ := in.tables.get(table)
	return !m.Source.Keyless()
}

// restartIDs takes a statement after which retl_buffer may hand out its IDs again.
func (in *intake) restartIDs(ctx context.Context, at change.CommitTime) error {
	if err := in.begin(ctx); err != nil {
		return err
	}
	in.generations.restart(at.Time())
	return nil
}

func (in *intake) addEntry(to *destination, generation int64, e Entry) {
	if to.open.Generation != generation {
		in.closeChunk(to)
		to.open.Generation = generation
	}
	to.open.Entries = append(to.open.Entries, e)
	to.keyBytes += len(e.Key)
	if to.open.full(to.keyBytes) {
		in.closeChunk(to)
	}
}

func (in *intake) addOrder(ctx context.Context, row bufferRow, request receipt.Request, from *change.Origin) error {
	result, err := in.orders.read(ctx, row, request, from)
	if result.order != nil {
		in.requests.Orders = append(in.requests.Orders, *result.order)
	}
	if result.reject != nil {
		in.reject(request, *result.reject)
	}
	return err
}

// appendDelete appends the live delete that a D row stands for, or rejects the row if its key is bad.
func (in *intake) appendDelete(
	ctx context.Context, deletes []change.Change, row bufferRow, request receipt.Request, to *destination,
	at change.CommitTime,
) ([]change.Change, error) {
	m, _ := in.tables.get(to.table)
	parsed, err := in.deletes.parse(ctx, m, row.pkData)
	if err != nil {
		return nil, err
	}
	if parsed.Err != nil {
		in.reject(request, to.rejectOf(row, BadKey, parsed.Err.Error()))
		return deletes, nil //nolint:nilerr // a bad key is a reject, and the stream goes on
	}
	live := in.deletes.add(request, m.Source, parsed.Key)
	live.At = at
	return append(deletes, live), nil
}

func (in *intake) reject(request receipt.Request, r Reject) {
	r.setRequest(request)
	in.requests.Rejects = append(in.requests.Rejects, r)
	in.requests.Receipts.Receipts = receipt.Append(in.requests.Receipts.Receipts, request, r.Outcome())
}

func (to *destination) rejectOf(row bufferRow, reason Reason, message string) Reject {
	reject := Reject{Type: row.kind, Key: row.pkData, Reason: reason, Message: message}
	if to.unknown == nil {
		reject.Table = to.table.String()
		return reject
	}
	id, _ := strconv.Atoi(row.table.tableID)
	reject.Table = row.table.fullName
	reject.Note.TableID = max(id, 0)
	return reject
}

func (in *intake) destinationOf(ctx context.Context, ref tableRef) (*destination, error) {
	if to, ok := in.destinations[ref]; ok {
		return to, nil
	}
	id, _ := strconv.Atoi(ref.tableID)
	to := &destination{}
	to.table, _, to.unknown = in.tables.find(id, ref.fullName)
	if id <= HighestJobTag {
		job, err := in.jobOfTag(ctx, id)
		if err != nil {
			return nil, err
		}
		to.job = job
		to.ignored = job == 0 || to.unknown != nil
	} else if to.unknown != nil {
		hasTable := func(rules *route.Router) bool { return routes(rules, id, to.table) }
		hasID := func(rules *route.Router) bool { return rules.HasID(id) }
		to.ignored = !in.neighbours().mustReject(hasTable, hasID)
	}
	in.destinations[ref] = to
	return to, nil
}

// jobOfTag asks the store once for all the tables of a batch.
func (in *intake) jobOfTag(ctx context.Context, tag int) (int64, error) {
	if job, known := in.jobsByTag[tag]; known {
		return job, nil
	}
	job, err := in.jobs.JobOfTag(ctx, tag)
	if err == nil {
		in.jobsByTag[tag] = job
	}
	return job, err
}

// closeChunk moves a destination's open chunk to the finished ones.
func (in *intake) closeChunk(to *destination) {
	if len(to.open.Entries) == 0 {
		return
	}
	chunk := to.open
	chunk.Table = to.table
	chunk.Job = to.job
	chunk.Purpose = Request
	if to.job != 0 {
		chunk.Purpose = Copy
	}
	in.requests.Chunks = append(in.requests.Chunks, chunk)
	to.open = Chunk{}
	to.keyBytes = 0
}

// drain returns all that was added since the last drain.
func (in *intake) drain() Requests {
	for _, to := range in.destinations {
		in.closeChunk(to)
	}
	requests := in.requests
	requests.Receipts = in.generations.drain()
	requests.Receipts.Receipts = in.requests.Receipts.Receipts
	in.begun = false
	in.destinations = nil
	in.jobsByTag = nil
	in.requests = Requests{}
	return requests
}

// drained reports whether nothing was added since the last drain.
func (in *intake) drained() bool { return !in.begun }
