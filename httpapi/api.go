// Package httpapi serves freedoor's REST API. Its OpenAPI document is generated
// from the handlers, and served at /openapi.json. The work itself is done by the pipelines and the
// job runner: a handler only checks a request, takes it to the right process, and gives an error its status.
//
// Start with Service.Handler. A request passes the guard (access.go), the audit log (audit.go) and the limits on
// its body (body.go). Then it reaches the handler in the file of its subject. If another process holds the
// request's pipeline, atHolder (holder.go) relays it there. A body that is a key file has no limit, and is read
// as it arrives (keyfiles.go).
//
// The document's schemas are named after Go types, so renaming the type of a body changes the API.
package httpapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/job/schedule"
	"github.com/freedoor/freedoor/internal/ops/cutover"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/replica"
	"github.com/freedoor/freedoor/internal/state"
)

// Service is the settings of the API, and the parts of the process that it calls.
type Service struct {
	Pipelines *pipeline.Set
	Store     *state.Store
	// Replicas is nil for a process that knows of no other.
	Replicas  *replica.Group
	Jobs      *runner.Runner
	Schedules *schedule.Scheduler
	Cutovers  *cutover.Service
	// Reload reads the configuration again.
	Reload func(context.Context) (Reloaded, error)
	// Metrics, unless it is nil, answers Prometheus.
	Metrics http.Handler
	// Token is empty only if the API listens on a loopback address.
	Token endpoint.Secret
	// ReadToken, unless it is empty, lets its holder look and change nothing.
	ReadToken endpoint.Secret
	// AuditRetention is how long the audit log keeps an entry. Zero is for ever.
	AuditRetention time.Duration
	// Log gets the audit log too. Nil is the default logger.
	Log *slog.Logger
}

// Handler returns the whole API.
func (s Service) Handler() http.Handler {
	s.Log = cmp.Or(s.Log, slog.Default())
	s.Replicas = cmp.Or(s.Replicas, replica.Alone())
	s.Pipelines = cmp.Or(s.Pipelines, pipeline.NewSet(context.Background(), s.Store, nil, s.Log))
	secrets := redactor{tokens: []endpoint.Secret{s.Token, s.ReadToken}}
	audit := auditLog{store: s.Store, retention: s.AuditRetention, secrets: secrets, log: s.Log}
	routes := s.routes(audit)
	return chi.Chain(
		setSecurityHeaders,
		guard{token: s.Token, readToken: s.ReadToken, secrets: secrets, log: s.Log}.authenticate,
		audit.record(routes.action),
		recoverPanics(s.Log, secrets),
		refuseReaders,
		assumeJSON,
	).Handler(routes.mux)
}

// routing is the API's routes, with no check of who calls them.
type routing struct {
	mux       *chi.Mux
	described *huma.OpenAPI
}

// action returns the operationId of a request that is no GET, or nothing if it has no route.
func (r routing) action(request *http.Request) string {
	pattern := r.mux.Find(chi.NewRouteContext(), request.Method, cmp.Or(request.URL.RawPath, request.URL.Path))
	if item := r.described.Paths[pattern]; item != nil {
		for _, op := range []*huma.Operation{item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil && op.Method == request.Method {
				return op.OperationID
			}
		}
	}
	return ""
}

func (s Service) routes(audit auditLog) routing {
	router := chi.NewRouter()
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, http.StatusNotFound, "there is no such route; /openapi.json lists them")
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, http.StatusMethodNotAllowed, "this route takes another method; /openapi.json lists them")
	})
	mountConsole(router)
	if s.Metrics != nil {
		router.Method(http.MethodGet, "/metrics", s.Metrics)
	}

	config := huma.DefaultConfig("freedoor", "1")
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Transformers = append(config.Transformers, shortenProblems)
	api := humachi.New(router, config)
	d := dispatcher{pipelines: s.Pipelines, replicas: s.Replicas}
	finder := newFinder(d, s.Store, s.Jobs)
	api.UseMiddleware(newKeyFileHandlers(finder, s.Store, s.Jobs).intercept, limitBody)

	registerHealth(api, d)
	pipelineHandlers{dispatcher: d, store: s.Store}.register(api)
	registerControl(api, d, s.Jobs)
	registerCutover(api, d, s.Cutovers)
	registerShards(api, d)
	rejectHandlers{dispatcher: d, store: s.Store, jobs: s.Jobs}.register(api)
	registerTrash(api, d)
	jobHandlers{dispatcher: d, store: s.Store, jobs: s.Jobs}.register(api)
	backfillHandlers{dispatcher: d, finder: finder, jobs: s.Jobs}.register(api)
	verificationHandlers{dispatcher: d, finder: finder, store: s.Store, jobs: s.Jobs}.register(api)
	describeKeyFiles(api.OpenAPI())
	processHandlers{dispatcher: d, reload: s.Reload}.register(api)
	registerSchedules(api, s.Schedules)
	registerAccess(api)
	audit.register(api)
	return routing{router, api.OpenAPI()}
}

// operation describes a route.
func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary}
}

func get(path, id, summary string) huma.Operation {
	return operation(http.MethodGet, path, id, summary)
}

func post(path, id, summary string) huma.Operation {
	return operation(http.MethodPost, path, id, summary)
}

// reply is a response that is only a body.
type reply[T any] struct {
	Body T `json:"Body"`
}

// list is one page of items.
type list[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next" doc:"The cursor of the next page, or null on the last."`
}

// Paging is the query of a list. It is exported because huma reads no other embedded struct.
type Paging struct {
	Cursor int64 `json:"Cursor" query:"cursor" minimum:"0" doc:"The next of the previous page."`
	Limit  int   `json:"Limit" query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// Idempotent is the header of a request that makes a job. It is exported as Paging is.
type Idempotent struct {
	Key string `json:"Key" header:"Idempotency-Key" maxLength:"255" doc:"The same request with the same key returns the same job."`
}

// orZero is for a body that may be left out.
func orZero[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}

// page makes a list of up to one item more than was asked for.
func page[T any](items []T, limit int, id func(T) int64) *reply[list[T]] {
	if len(items) <= limit {
		return &reply[list[T]]{list[T]{Items: items}}
	}
	next := strconv.FormatInt(id(items[limit-1]), 10)
	return &reply[list[T]]{list[T]{items[:limit], &next}}
}
