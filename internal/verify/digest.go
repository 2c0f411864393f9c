package verify

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/lookup"
	"github.com/freedoor/freedoor/internal/sqlvalue"
)

// side is one table of a comparison: a source table, or the target.
type side struct {
	db *sqlx.DB
	// all reads every row, and chosen those that meet the job's condition.
	all, chosen *lookup.Table
	// hash is the expression for a row's hash.
	hash string
}

// digest sums up a range in no order, so those of shards add up to their target's.
// Every row hashes its own key, so no two cancel; the count tells of a row that
// two shards hold.
type digest struct{ rows, sum uint64 }

func (d digest) plus(other digest) digest { return digest{d.rows + other.rows, d.sum ^ other.sum} }

func (s *side) digest(ctx context.Context, keys change.Range) (d digest, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT COUNT(*), BIT_XOR("+s.hash+")"+s.chosen.From(s.all.Within(keys))).Scan(&d.rows, &d.sum)
	return d, err
}

// hashes visits each key of a range with its row's hash.
func (s *side) hashes(ctx context.Context, keys change.Range, visit func(change.Key, uint64)) error {
	return sqlvalue.Scan(ctx, s.db, "SELECT "+s.hash+","+s.all.KeyList()+s.chosen.From(s.all.Within(keys)), func(row change.Row) bool {
		hash, _ := strconv.ParseUint(row[0].Text, 10, 64)
		visit(lookup.KeyOf(row[1:]), hash)
		return true
	})
}

// hashSQL returns the expression for 64 bits of a row's SHA-256, the widest that
// every server can XOR. columns and peers are the same columns on this side and
// on the other. The salt is new in each run, so no two rows collide twice.
//
// The hashed text tells any two rows apart. It need not be the same for equal
// rows, since a difference is only a suspect, but time is lost where it is not.
func hashSQL(salt string, columns, peers []*change.Column) string {
	terms := []string{sqlvalue.String(salt)}
	for i, c := range columns {
		switch value := commonForm(c, peers[i]); {
		case c.Unbounded() || peers[i].Unbounded(): // a CONCAT of more than max_allowed_packet is NULL
			terms = append(terms, "IFNULL(SHA2("+value+",256),'N')")
		case c.Charset != "" || c.Kind() == change.Binary || peers[i].Charset != "":
			value = "CAST(" + value + " AS BINARY)"
			terms = append(terms, "IFNULL(LENGTH("+value+"),'N')", value)
		default:
			terms = append(terms, "IFNULL("+value+",'N')")
		}
	}
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(','," + strings.Join(terms, ",") + "),256),16),16,10) AS UNSIGNED)"
}

// commonForm widens a column to a form that holds its peer's values too.
func commonForm(c, peer *change.Column) string {
	name := change.QuoteName(c.Name)
	inUTF8 := "CONVERT(" + name + " USING utf8mb4)"
	switch c.Kind() {
	case change.Int, change.Decimal:
		if peer.Kind() == change.Decimal && peer.Scale > c.Scale {
			return fmt.Sprintf("CAST(%s AS DECIMAL(65,%d))", name, peer.Scale)
		}
		return "(" + name + "+0)" // drops ZEROFILL
	case change.Date, change.DateTime, change.Timestamp:
		if peer.Scale != c.Scale || (peer.Kind() == change.Date) != (c.Kind() == change.Date) {
			return "CAST(" + name + " AS DATETIME(6))"
		}
	case change.Time:
		if peer.Scale != c.Scale {
			return "CAST(" + name + " AS TIME(6))"
		}
	case change.Text:
		if peer.Charset != c.Charset {
			return inUTF8
		}
	case change.Enum, change.Set:
		if !sqlvalue.SameLabels(c, peer) && !sqlvalue.SameLabels(peer, c) {
			return inUTF8
		}
	case change.JSON:
		if peer.Kind() != change.JSON {
			return inUTF8
		}
		// A date or a long decimal prints like a string or a double, but is not equal to it.
		return fmt.Sprintf("CONCAT(SHA2(%s,256),%s=CAST(%[1]s AS JSON))", inUTF8, name)
	}
	return sqlvalue.Select(c, c)
}
