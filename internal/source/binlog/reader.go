package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// firstOffset is where a binlog file's first event begins.
const firstOffset = 4

type itemKind uint8

const (
	itemBegin     itemKind = iota // a transaction, or a statement that stands alone, begins
	itemRows                      // a rows event, in the field rows
	itemStatement                 // a query event, in the fields statement and sql
	itemPrepare                   // the XA transaction xid is prepared
	itemEnd                       // a place between transactions, at which reading may resume
	itemIdle                      // the server has nothing more to send
	itemFence                     // a RENAME of the pipeline's own cutover
)

// item is a binlog event, freed of the differences between servers and versions.
type item struct {
	kind      itemKind
	rows      rowsEvent
	statement ddl.Statement
	sql       string
	schema    string // the statement's default
	lax       bool   // the statement ran outside strict mode
	xid       string

	checksForeignKeys bool // the statement's session did
}

// errStopReading ends a read without an error.
var errStopReading = errors.New("read far enough")

// reader finds where transactions begin and end, and keeps the position.
type reader struct {
	source *Source
	visit  func(*reader, item) error
	parser *replication.BinlogParser
	images []byte // the row images of the rows event that parser has just read
	signs  []byte // the signedness bitmap of the table map that parser has just read

	// The file being read.
	file        string
	offset      uint64 // the end of the current event
	created     uint32 // when the file was begun
	checksummed bool   // whether its events end in a checksum
	legacy      bool   // whether MySQL 5.5 or 5.6 wrote it
	resume      uint64 // events of the first file that end at or before this offset are skipped

	// The group being read, which is a transaction or a statement that stands alone.
	inGroup bool          // between itemBegin and itemEnd
	inTx    bool          // the group goes on until a commit
	when    time.Time     // when it was logged, by the server's clock
	anchor  change.Anchor // describes the group, or the head of a file
	event   change.Origin // the event being visited

	at     change.Position // the end of the last group
	idleAt change.Position // the last heartbeat, which is past any groups that the server left out
	gtids  mysql.GTIDSet   // nil while unknown
	gtid   string          // gtids as text, with the open group's; empty until it is needed
}

// read visits every item after from, until visit fails or returns errStopReading.
func (s *Source) read(ctx context.Context, from change.Position, visit func(*reader, item) error) error {
	r := &reader{source: s, visit: visit, parser: replication.NewBinlogParser(), at: from}
	r.at.Server = s.server.Identity()
	r.parser.SetFlavor(flavorOf(s.server))
	r.parser.SetTableMapOptionalMetaDecodeFunc(func(metadata []byte) error {
		r.signs = signsIn(metadata)
		return nil
	})
	r.parser.SetRowsEventDecodeFunc(func(e *replication.RowsEvent, data []byte) error {
		n, err := e.DecodeHeader(data)
		r.images = data[n:]
		return err
	})
	if from.ByGTID {
		var err error
		r.gtids, err = parseGTID(s.server, from.GTID)
		if err != nil {
			return err
		}
	} else if from.Offset > math.MaxUint32 {
		r.resume = from.Offset
	}
	if err := s.dumper().dump(ctx, from, r.handle); !errors.Is(err, errStopReading) {
		return err
	}
	return nil
}

func (r *reader) handle(raw []byte) error {
	var header replication.EventHeader
	if err := header.Decode(raw); err != nil {
		return err
	}
	switch header.EventType {
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2:
		if r.inGroup {
			return nil
		}
		r.idleAt = change.Position{File: r.file, Offset: uint64(header.LogPos)}
		return r.visit(r, item{kind: itemIdle})
	case replication.ROTATE_EVENT, replication.FORMAT_DESCRIPTION_EVENT:
		if header.LogPos != 0 {
			r.advance(&header)
		}
	default:
		r.advance(&header)
		if r.offset <= r.resume {
			return nil
		}
	}
	r.event.File = r.file
	r.event.Offset = r.offset - min(uint64(header.EventSize), r.offset)
	r.event.Length = int(header.EventSize)
	if header.EventType == replication.TRANSACTION_PAYLOAD_EVENT {
		return inflate(r.body(raw), r.checksummed, r.parse)
	}
	return r.parse(raw)
}

// place returns the end of the current event in the server's files.
func (r *reader) place() change.Position { return change.Position{File: r.file, Offset: r.offset} }

// reached returns the place up to which the server has nothing more to send.
func (r *reader) reached() change.Position {
	return slices.MaxFunc([]change.Position{r.place(), r.idleAt}, compareFiles)
}

// advance moves past an event. Its header holds the low 32 bits of its end, or
// on newer MariaDB, inside a transaction, nothing.
func (r *reader) advance(header *replication.EventHeader) {
	switch {
	case header.LogPos != 0:
		r.offset += uint64(header.LogPos - uint32(r.offset))
	case header.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0:
		r.offset += uint64(header.EventSize)
	}
}

func (r *reader) body(raw []byte) []byte {
	if r.checksummed {
		raw = raw[:len(raw)-replication.BinlogChecksumLength]
	}
	return raw[replication.EventHeaderSize:]
}

func (r *reader) parse(raw []byte) error {
	event, err := parseEvent(r.parser, raw)
	if err != nil {
		if e, ok := errors.AsType[*replication.EventError](err); ok {
			err = errors.New(e.Err) // its own text quotes the rows
		}
		return fault.BinlogUnreadable.
			Cause("the event that ends at %s:%d cannot be read: %w", r.file, r.offset, err).
			CuredBy(cureGap)
	}
	r.event.ServerID = event.Header.ServerID
	r.event.Time = time.Unix(int64(event.Header.Timestamp), 0)
	switch e := event.Event.(type) {
	case *replication.RowsEvent:
		r.anchor.Written = cmp.Or(r.anchor.Written, event.Header.Timestamp)
		return r.visit(r, item{kind: itemRows, rows: rowsEvent{e, event.Header.EventType, r.images}})
	case *replication.TableMapEvent:
		e.SignednessBitmap = r.signs
	case *replication.QueryEvent:
		if err := r.beginWithoutGTID(event.Header); err != nil {
			return err
		}
		return r.query(e, event.Header.Flags)
	case *replication.XIDEvent:
		return r.end()
	case *replication.GTIDEvent:
		return r.beginMySQL(event.Header, e)
	case *replication.GtidTaggedLogEvent:
		return r.beginMySQL(event.Header, &e.GTIDEvent)
	case *replication.MariadbGTIDEvent:
		return r.beginMariaDB(event.Header, e)
	case *replication.FormatDescriptionEvent:
		return r.describeFile(event.Header, e)
	case *replication.RotateEvent:
		if r.file != "" {
			r.resume = 0
		}
		r.file, r.offset = string(e.NextLogName), e.Position
	case *replication.PreviousGTIDsEvent:
		return r.fileBegins(e.GTIDSets)
	case *replication.MariadbGTIDListEvent:
		return r.fileBegins(latestOfEachDomain(e.GTIDs))
	default:
		return r.parseOther(event.Header.EventType, r.body(raw))
	}
	return nil
}

// parseOther handles the events that go-mysql does not decode in full.
func (r *reader) parseOther(kind replication.EventType, body []byte) error {
	switch kind {
	case replication.XA_PREPARE_LOG_EVENT:
		if xid, onePhase := readPrepare(body); !onePhase {
			if err := r.visit(r, item{kind: itemPrepare, xid: xid}); err != nil {
				return err
			}
		}
		return r.end()
	case replication.EXECUTE_LOAD_QUERY_EVENT:
		const queryHeader, loadHeader = 13, 26
		var query replication.QueryEvent
		if err := query.Decode(slices.Concat(body[:queryHeader], body[loadHeader:])); err != nil {
			return err
		}
		return r.query(&query, 0)
	case replication.INCIDENT_EVENT:
		return fault.BinlogUnreadable.
			Cause("the source says at %s:%d that changes are missing from its binlog", r.file, r.offset).
			CuredBy(cureGap)
	default:
		return nil
	}
}

func (r *reader) query(e *replication.QueryEvent, flags uint16) error {
	sql := string(e.Query)
	session := ddl.ReadSession(string(e.Schema), e.StatusVars)
	session.InTransaction = r.inTx
	session.UsedTemporaryTable = flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
	session.HasGTID = r.anchor.GTID != ""
	statement := ddl.Parse(sql, session, r.source.dialect)
	it := item{kind: itemStatement, statement: statement, sql: sql, schema: session.Schema, lax: !session.Strict()}
	it.checksForeignKeys = session.ChecksForeignKeys()
	if r.source.isFence(statement, sql) {
		it = item{kind: itemFence}
	}
	if err := r.visit(r, it); err != nil {
		return err
	}
	switch {
	case statement.Kind == ddl.Begin || statement.Kind == ddl.XAStart || statement.StartsTransaction:
		r.inTx = true
	case statement.Kind == ddl.Commit || statement.Kind == ddl.Rollback || !r.inTx:
		return r.end()
	}
	return nil
}

func (r *reader) beginMySQL(header *replication.EventHeader, e *replication.GTIDEvent) error {
	r.when = e.ImmediateCommitTime()
	if r.when.IsZero() {
		r.when = time.Unix(int64(header.Timestamp), 0)
	}
	r.anchorTransaction(header, e.OriginalCommitTimestamp)
	if set, ok := r.gtids.(*mysql.MysqlGTIDSet); ok && e.GNO != 0 {
		r.anchor.GTID = mysqlGTID(e)
		set.AddGTIDWithTag([16]byte(e.SID), e.Tag, e.GNO)
		r.gtid = set.String()
	}
	r.inGroup, r.inTx = true, false
	return r.visit(r, item{kind: itemBegin})
}

// beginMariaDB also does the work of BEGIN or XA START, which MariaDB does not log.
func (r *reader) beginMariaDB(header *replication.EventHeader, e *replication.MariadbGTIDEvent) error {
	const preparedXA = 64
	r.when = time.Unix(int64(header.Timestamp), 0)
	r.anchorTransaction(header, 0)
	if set, ok := r.gtids.(*mysql.MariadbGTIDSet); ok {
		r.anchor.GTID, r.anchor.Before = e.GTID.String(), r.at.GTID
		set.Sets[e.GTID.DomainID] = &e.GTID
		r.gtid = set.String()
	}
	r.inGroup, r.inTx = true, !e.IsStandalone()
	if err := r.visit(r, item{kind: itemBegin}); err != nil || e.Flags&preparedXA == 0 {
		return err
	}
	return r.visit(r, item{kind: itemStatement, statement: ddl.Statement{Kind: ddl.XAStart}})
}

// fileBegins takes the GTIDs that precede a file. From there on, a read that
// began by file and offset goes by GTID if the server has them.
func (r *reader) fileBegins(before string) error {
	if r.at.ByGTID && r.at.File == r.file {
		return nil // a read by GTID passes the head of the file that it resumes in
	}
	if r.gtids == nil && r.source.server.HasGTID() {
		var err error
		r.gtids, err = parseGTID(r.source.server, before)
		if err != nil {
			return err
		}
	}
	r.anchor = r.anchorHere(r.offset)
	return r.end()
}

func (r *reader) end() error {
	if r.gtids != nil && r.gtid == "" {
		r.gtid = r.gtids.String()
	}
	r.at.File, r.at.Offset = r.file, r.offset
	if r.gtids != nil {
		r.at.GTID, r.at.ByGTID = r.gtid, true
	}
	r.gtid = ""
	r.inGroup, r.inTx = false, false
	return r.visit(r, item{kind: itemEnd})
}

// latestOfEachDomain relies on MariaDB listing a domain's latest GTID last.
func latestOfEachDomain(list []mysql.MariadbGTID) string {
	set := mysql.MariadbGTIDSet{Sets: map[uint32]*mysql.MariadbGTID{}}
	for _, gtid := range list {
		set.Sets[gtid.DomainID] = &gtid
	}
	return set.String()
}

// readPrepare returns an XA id in the spelling of the XA COMMIT that follows.
func readPrepare(body []byte) (xid string, onePhase bool) {
	format := mysql.ParseBinaryInt32(body[1:])
	global := mysql.ParseBinaryUint32(body[5:])
	branch := mysql.ParseBinaryUint32(body[9:])
	name := body[13:]
	return fmt.Sprintf("X'%x',X'%x',%d", name[:global], name[global:global+branch], format), body[0] != 0
}
