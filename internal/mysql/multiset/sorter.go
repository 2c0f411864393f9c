package multiset

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// ErrTempFile marks the errors of a Sorter's file.
var ErrTempFile = errors.New("its rows cannot be sorted in TMPDIR")

// Sorter takes the rows of two tables, and gives them back as groups in the order of their sums.
// What does not fit its memory goes to a temporary file, in sorted runs.
type Sorter struct {
	columns int
	memory  int

	// records and their packed rows are the run that is being gathered.
	records []record
	rows    []byte
	// file is nil until the first run is written. ends has each run's end in it.
	file *os.File
	ends []int64
}

// record is a Group with its row packed elsewhere.
type record struct {
	sum            Sum
	variant        uint64
	source, target int64
	untyped        bool
	// The row is size bytes at offset, in memory. In the file it follows the record.
	offset, size int
}

// recordMemory is about the size of a record.
const recordMemory = 64

// NewSorter is for rows of so many columns, and uses about so many bytes of memory. It must be closed.
func NewSorter(columns, memory int) *Sorter { return &Sorter{columns: columns, memory: memory} }

// Add adds to the group of a sum. Of a group's rows, one that the source has is kept.
func (s *Sorter) Add(g Group) error {
	offset := len(s.rows)
	for _, value := range g.Row {
		s.rows = appendValue(s.rows, value)
	}
	s.records = append(s.records, record{
		sum: g.Sum, variant: g.Variant, source: g.Source, target: g.Target, untyped: g.Untyped,
		offset: offset, size: len(s.rows) - offset,
	})
	if len(s.rows)+len(s.records)*recordMemory < s.memory {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("%w: %w", ErrTempFile, err)
	}
	return nil
}

// compareRecords puts the source's record of a variant first, since that one's row is kept.
func compareRecords(a, b record) int {
	if a.sum != b.sum {
		return a.sum.Compare(b.sum)
	}
	return cmp.Or(cmp.Compare(a.variant, b.variant), int(min(b.source, 1)-min(a.source, 1)))
}

func (r record) sameRow(other record) bool { return r.sum == other.sum && r.variant == other.variant }

// sortRun sorts the records in memory, and leaves one for each variant.
func (s *Sorter) sortRun() {
	slices.SortFunc(s.records, compareRecords)
	distinct := s.records[:0]
	for _, r := range s.records {
		last := len(distinct) - 1
		if last >= 0 && distinct[last].sameRow(r) {
			distinct[last].source += r.source
			distinct[last].target += r.target
		} else {
			distinct = append(distinct, r)
		}
	}
	s.records = distinct
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "freedoor-rows-")
		if err != nil {
			return err
		}
		// A file without a name goes away with the process, however that ends.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	s.sortRun()
	out := bufio.NewWriterSize(s.file, 1<<16)
	var head []byte
	for _, r := range s.records {
		head = r.appendTo(head[:0])
		// Flush returns any error of these.
		_, _ = out.Write(head)
		_, _ = out.Write(s.rows[r.offset : r.offset+r.size])
	}
	if err := out.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	s.records, s.rows = s.records[:0], s.rows[:0]
	return err
}

func (r record) appendTo(dst []byte) []byte {
	var untyped uint64
	if r.untyped {
		untyped = 1
	}
	fields := [...]uint64{r.sum.High, r.sum.Low, r.variant, uint64(r.source), uint64(r.target), untyped, uint64(r.size)}
	for _, n := range fields {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func readRecord(from *bufio.Reader) (_ record, err error) {
	var n [7]uint64
	for i := range n {
		n[i], err = binary.ReadUvarint(from)
		if err != nil {
			return record{}, err
		}
	}
	sum := Sum{High: n[0], Low: n[1]}
	return record{
		sum: sum, variant: n[2], source: int64(n[3]), target: int64(n[4]), untyped: n[5] == 1, size: int(n[6]),
	}, nil
}

func (s *Sorter) group(r record, packed []byte) Group {
	row := unpackRow(packed, s.columns)
	return Group{Sum: r.sum, Variant: r.variant, Row: row, Source: r.source, Target: r.target, Untyped: r.untyped}
}

// Each visits the groups in order, until visit fails. Nothing may be added afterwards.
func (s *Sorter) Each(visit func(Group) error) error {
	var open Group
	err := s.eachVariant(func(next Group) error {
		if open.Row != nil && open.Sum == next.Sum {
			open.addVariant(next)
			return nil
		}
		whole := open
		open = next
		if whole.Row == nil {
			return nil
		}
		return visit(whole)
	})
	if err != nil || open.Row == nil {
		return err
	}
	return visit(open)
}

func (s *Sorter) eachVariant(visit func(Group) error) error {
	if s.file != nil {
		return s.merge(visit)
	}
	s.sortRun()
	for _, r := range s.records {
		if err := visit(s.group(r, s.rows[r.offset:r.offset+r.size])); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) merge(visit func(Group) error) error {
	runs, err := s.openRuns()
	for err == nil && len(runs) > 0 {
		var g Group
		g, err = s.nextGroup(&runs)
		if err != nil {
			break
		}
		if err := visit(g); err != nil {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrTempFile, err)
	}
	return nil
}

// openRuns writes the last run, and gives the memory to the readers of all.
func (s *Sorter) openRuns() (runs runHeap, err error) {
	if err := s.spill(); err != nil {
		return nil, err
	}
	s.records, s.rows = nil, nil
	buffer := min(max(s.memory/len(s.ends), 1<<10), 1<<16)
	var start int64
	for _, end := range s.ends {
		if end > start {
			r := &run{reader: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), buffer)}
			r.next, err = readRecord(r.reader)
			if err != nil {
				return nil, err
			}
			runs = append(runs, r)
		}
		start = end
	}
	heap.Init(&runs)
	return runs, nil
}

// nextGroup takes the lowest variant from every run that has it.
func (s *Sorter) nextGroup(runs *runHeap) (Group, error) {
	first := (*runs)[0]
	s.rows = slices.Grow(s.rows[:0], first.next.size)[:first.next.size]
	if _, err := io.ReadFull(first.reader, s.rows); err != nil {
		return Group{}, err
	}
	lowest := first.next
	g := s.group(lowest, s.rows)
	for {
		if err := runs.advance(); err != nil {
			return Group{}, err
		}
		if len(*runs) == 0 || !(*runs)[0].next.sameRow(lowest) {
			return g, nil
		}
		same := (*runs)[0]
		g.Source += same.next.source
		g.Target += same.next.target
		if _, err := same.reader.Discard(same.next.size); err != nil {
			return Group{}, err
		}
	}
}

// Close frees the file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}

// run is a sorted part of the file. Its reader is at the row of next.
type run struct {
	reader *bufio.Reader
	next   record
}

// runHeap has the run with the lowest record first.
type runHeap []*run

// advance moves the first run to its next record. Its row must have been read.
func (h *runHeap) advance() (err error) {
	first := (*h)[0]
	first.next, err = readRecord(first.reader)
	if errors.Is(err, io.EOF) {
		heap.Pop(h)
		return nil
	}
	heap.Fix(h, 0)
	return err
}

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return compareRecords((*h)[i].next, (*h)[j].next) < 0 }
func (h *runHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(r any)         { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
