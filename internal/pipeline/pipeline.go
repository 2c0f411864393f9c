// Package pipeline wires each source's follower, door and sink into a stream,
// and keeps the streams running.
package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/route"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// Pipeline is one stream for each of its sources, into one target.
type Pipeline struct {
	config.Pipeline
	store   *state.Store
	streams []*Stream
	// reader is apart from the streams' connections to the target, so that no job keeps a live change waiting for one.
	reader *sqlx.DB
	feeds  *sink.Feeds
}

// Set is a process's pipelines.
type Set []*Pipeline

// NewSet returns pipelines that do nothing until Run.
func NewSet(configs []config.Pipeline, store *state.Store, log *slog.Logger) Set {
	var set Set
	feeds := map[string]*sink.Feeds{}
	for _, c := range configs {
		feeds[c.To.Endpoint.Addr] = cmp.Or(feeds[c.To.Endpoint.Addr], &sink.Feeds{})
		p := &Pipeline{Pipeline: c, store: store, feeds: feeds[c.To.Endpoint.Addr], reader: mysqlconn.Open(c.To.Endpoint, jobConnections)}
		for _, source := range c.From {
			var neighbours []*route.Router
			for _, other := range configs {
				if other.Name != c.Name && slices.ContainsFunc(other.From, func(s config.Source) bool { return s.Endpoint.Addr == source.Endpoint.Addr }) {
					neighbours = append(neighbours, other.Router)
				}
			}
			p.streams = append(p.streams, newStream(p, source, neighbours, log))
		}
		set = append(set, p)
	}
	return set
}

// Run runs every stream until ctx ends. One that fails holds up no other.
func (set Set) Run(ctx context.Context) {
	var streams sync.WaitGroup
	for _, p := range set {
		defer p.reader.Close()
		for _, s := range p.streams {
			streams.Go(func() { s.run(ctx) })
		}
	}
	streams.Wait()
}

// doors returns the door of every stream, or an error if one is between sessions.
func (p *Pipeline) doors() ([]*retl.Door, error) {
	doors := make([]*retl.Door, len(p.streams))
	for i, s := range p.streams {
		var err error
		if doors[i], err = s.Door(); err != nil {
			return nil, err
		}
	}
	return doors, nil
}

// Find returns a pipeline by name.
func (set Set) Find(name string) (*Pipeline, error) {
	var names []string
	for _, p := range set {
		if strings.EqualFold(p.Name, name) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("there is no pipeline %.64q; there is %s", name, strings.Join(names, ", "))
}
