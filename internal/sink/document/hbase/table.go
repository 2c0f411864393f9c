package hbase

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/fault"
)

// queryBytes keeps the URL of a read within the 8 KiB that proxies take.
const queryBytes = 7000

// table is the part of an HBase table that a rule owns: some of its column families.
type table struct {
	gateway         *gateway
	namespace, name string
	// families are sorted, and hold nothing that a URL would have to escape.
	families []string
}

// rowSet, row and cell are the gateway's JSON, which has all bytes in base64.
type rowSet struct {
	Rows []row `json:"Row"`
}

type row struct {
	Key []byte `json:"key"`
	// Cells is nil for a row that is not there.
	Cells []cell `json:"Cell"`
}

type cell struct {
	// Column is family:qualifier.
	Column    []byte `json:"column"`
	Timestamp int64  `json:"timestamp"`
	Value     []byte `json:"$"`
}

func (r row) size() int {
	const framing = 50
	size := len(r.Key)
	for _, c := range r.Cells {
		size += framing + len(c.Column) + len(c.Value)
	}
	return size
}

// detail is how much of a cell is read, as a parameter of the request.
type detail string

const (
	withValues    detail = ""
	withoutValues detail = "&filter=KeyOnlyFilter()"
)

func (t *table) String() string { return t.namespace + ":" + t.name }

func (t *table) path(resource string) string { return url.PathEscape(t.String()) + "/" + resource }

// read returns the cells of each key's row. A URL holds only some hundred keys, so several requests run at once.
func (t *table) read(ctx context.Context, keys [][]byte, d detail) ([][]cell, error) {
	paths := t.readPaths(keys, d)
	sets := make([]rowSet, len(paths))
	group, ctx := fault.NewGroup(ctx)
	group.SetLimit(connections)
	for i, path := range paths {
		group.Go(func() (err error) {
			sets[i], err = get[rowSet](ctx, t.gateway, path)
			if hasStatus(err, http.StatusNotFound, "No rows found") {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("read %s: %w", t, err)
	}
	found := make(map[string][]cell, len(keys))
	for _, set := range sets {
		for _, r := range set.Rows {
			found[string(r.Key)] = r.Cells
		}
	}
	rows := make([][]cell, len(keys))
	for i, key := range keys {
		rows[i] = found[string(key)]
	}
	return rows, nil
}

func (t *table) readPaths(keys [][]byte, d detail) (paths []string) {
	// No row has the empty key, and the gateway fails a request that asks for it.
	rest := slices.DeleteFunc(slices.Clone(keys), func(key []byte) bool { return len(key) == 0 })
	for len(rest) > 0 {
		query := []byte("?e=b64" + d)
		for ; len(rest) > 0 && len(query) < queryBytes; rest = rest[1:] {
			query = base64.RawURLEncoding.AppendEncode(append(query, "&row="...), rest[0])
		}
		paths = append(paths, t.path("multiget/"+strings.Join(t.families, ",")+string(query)))
	}
	return paths
}

func (t *table) put(ctx context.Context, rows []row) error {
	// The path must name a row, but the gateway uses the rows in the body instead.
	if _, err := send(ctx, t.gateway, http.MethodPut, t.path("rows"), rowSet{rows}); err != nil {
		return fmt.Errorf("write to %s: %w", t, err)
	}
	return nil
}

// deleteCells deletes some columns or whole families of one row, up to a timestamp. The gateway cannot delete from
// several rows in one request.
func (t *table) deleteCells(ctx context.Context, key []byte, columns []string, upTo int64) error {
	encoded := make([]string, len(columns))
	for i, column := range columns {
		encoded[i] = base64.RawURLEncoding.EncodeToString([]byte(column))
	}
	path := fmt.Sprintf("%s/%s/%d?e=b64", base64.RawURLEncoding.EncodeToString(key), strings.Join(encoded, ","), upTo)
	if _, err := t.gateway.call(ctx, http.MethodDelete, t.path(path), nil); err != nil {
		return fmt.Errorf("delete from %s: %w", t, err)
	}
	return nil
}
