package cutover

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/wait"
)

// A fence frees a table's name, and some frameworks create the tables that they miss. The old side then takes writes
// again, which nothing copies. No server can reserve a name, so this file looks out for such tables.

const (
	// breachPeriod is the time between two looks.
	breachPeriod = 3 * time.Second
	// breachTimeout is how long one may take.
	breachTimeout = 5 * time.Second
)

// watchFence keeps the journal's Breach up to date.
func (s *Service) watchFence(p *pipeline.Pipeline) {
	j := p.Journal()
	if !j.Copies() || j.Last.Fence != journal.ByRename {
		return
	}
	t := switchOf(p)
	t.watches = true
	s.startUnlessBusy(t, func() {
		if wait.Sleep(s.life, breachPeriod) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(s.life, breachTimeout)
		defer cancel()
		breach, err := findBreach(ctx, p, j)
		if err != nil || breach == j.Breach { // The stream reports a server that is down.
			return
		}
		_ = p.EditJournal(ctx, func(now *journal.Journal) error { // The next look tries again.
			if now.Copies() && now.Switches == j.Switches {
				now.Breach = breach
			}
			return nil
		})
		if breach != "" && p.Journal().Breach == breach {
			s.logOf(p).Error("the fence of a cutover is open", "error", breach)
		}
	})
}

// findBreach returns "" if the fence of the last switch holds.
func findBreach(ctx context.Context, p *pipeline.Pipeline, j journal.Journal) (string, error) {
	old := j.Last.From[0]
	at, err := journal.Endpoint(p.Configured(), j.Live().Other(), old.Server)
	if err != nil {
		return "", err
	}
	s, err := connect(ctx, at)
	if err != nil {
		return "", err
	}
	defer s.close()
	created, err := s.existing(ctx, oldNames(old))
	if err != nil || len(created) == 0 {
		return "", err
	}
	return s.breachError(created).Error(), nil
}

// existing returns those of the tables that the server has.
func (s *server) existing(ctx context.Context, tables []change.TableName) ([]change.TableName, error) {
	exists, err := lookup.Existing(ctx, s.reads, s.variables, tables)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(tables), func(table change.TableName) bool { return !exists(table) }), nil
}

func (s *server) breachError(created []change.TableName) error {
	const format = "something has created %s on %s behind the fence, and writes there are apart from all others. " +
		"Cure: keep that program away, save the rows that it has written, and drop those tables"
	return fmt.Errorf(format, nameSome(created), s.at.Addr)
}
