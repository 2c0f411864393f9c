package mysqlconn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/testserver"
)

// It is the server that names the file of a LOAD DATA LOCAL, and it may do so in answer to any statement.
func TestAServerGetsNoFileThatItNames(t *testing.T) {
	server := testserver.New(t, testserver.Options{Args: []string{"--local-infile=1"}})
	if _, err := server.DB().Exec("CREATE DATABASE shop; CREATE TABLE shop.t (line TEXT)"); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "private")
	if err := os.WriteFile(file, []byte("private\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	at, err := endpoint.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	db := OpenWriter(at, nil, 1)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE shop.t")
	if err == nil || !strings.Contains(err.Error(), "not registered") {
		t.Errorf("the statement ended with %v", err)
	}
	var lines int
	if err := db.GetContext(t.Context(), &lines, "SELECT COUNT(*) FROM shop.t"); err != nil || lines != 0 {
		t.Errorf("the server got %d lines: %v", lines, err)
	}
}
