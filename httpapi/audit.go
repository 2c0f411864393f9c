package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/freedoor/freedoor/internal/state"
)

const (
	// maxName and maxText are the bytes that an entry keeps of a short and of a long field.
	maxName, maxText = 250, 4 << 10
	// maxPeek is more than the body of any route but /v1/requests.
	maxPeek = 1<<20 + 1
	// auditTimeout is how long a request waits for its entry. An order that ends an
	// outage must get through while the state database is in trouble too.
	auditTimeout = 2 * time.Second
)

// actionsWithResult are the actions whose answer alone says what they did.
var actionsWithResult = []string{
	"skip", "position", "reload", "request", "retry-rejects", "restore-trash", "purge-trash", "purge-shards",
	"dismiss-rejects", "cutover", "cutover-back", "cutover-finish",
}

// auditLog stores who asked for which change.
type auditLog struct {
	store *state.Store
	// retention is how long an entry is kept. Zero is for ever.
	retention time.Duration
	secrets   redactor
	log       *slog.Logger
}

// record stores each request that may change something: before it is carried
// out, so that no crash hides it, and again with its outcome.
func (a auditLog) record(actionOf func(*http.Request) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			action := actionOf(r)
			if action == "" || action == "wait" {
				next.ServeHTTP(w, r)
				return
			}
			// A key file may have any size, and so may its answer. Its entry has the query in place of the body.
			isFile := hasKeyFile(r, action)
			body := []byte(r.URL.RawQuery)
			if !isFile {
				body = peekBody(r)
			}
			if (action == "backfill" || action == "skip") && isDryRun(body) {
				next.ServeHTTP(w, r)
				return
			}
			entry := state.AuditEntry{
				Time:    time.Now().UTC(),
				Token:   string(credentialOf(r.Context())),
				Address: a.secrets.address(r),
				User:    a.secrets.redact(userOf(r), maxName),
				Action:  action,
				Path:    a.secrets.redact(r.URL.Path, maxName),
				Body:    a.secrets.redact(string(body), maxText),
			}
			_ = a.save(r.Context(), &entry) // it is tried again below

			var answered bytes.Buffer
			watched := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
			if !isFile {
				watched.Tee(&answered)
			}
			var noted string
			next.ServeHTTP(watched, r.WithContext(context.WithValue(r.Context(), outcomeKey{}, &noted)))

			entry.Status = watched.Status()
			entry.Outcome = a.secrets.redact(cmp.Or(noted, outcome(entry, w.Header(), answered.Bytes())), maxText)
			a.log.Info("audit", "action", action, "user", entry.User, "token", entry.Token, "address", entry.Address,
				"path", entry.Path, "body", entry.Body, "status", entry.Status, "outcome", entry.Outcome)
			if err := a.save(r.Context(), &entry); err != nil {
				a.log.Error("the audit log in the state database may lack the entry above", "error", err)
			}
		})
	}
}

type outcomeKey struct{}

// noteOutcome gives a request's entry its outcome, where the answer is not kept.
func noteOutcome(ctx context.Context, text string) {
	if noted, ok := ctx.Value(outcomeKey{}).(*string); ok {
		*noted = text
	}
}

// save stores an entry even if its caller has gone, and deletes those that have expired.
func (a auditLog) save(ctx context.Context, entry *state.AuditEntry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	err := a.store.Audit.Save(ctx, entry)
	if err == nil && entry.Status != 0 && a.retention > 0 {
		_ = a.store.Audit.Expire(ctx, time.Now().Add(-a.retention)) // the next entry does it too
	}
	return err
}

// peekBody returns the start of a request's body, compacted, and leaves all of it to be read.
func peekBody(r *http.Request) []byte {
	start, _ := io.ReadAll(io.LimitReader(r.Body, maxPeek)) // the handler meets the error again
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	var compact bytes.Buffer
	if json.Compact(&compact, start) != nil {
		return start
	}
	return compact.Bytes()
}

func isDryRun(body []byte) bool {
	var request struct {
		DryRun bool `json:"dry_run"`
	}
	return json.Unmarshal(body, &request) == nil && request.DryRun
}

func outcome(entry state.AuditEntry, header http.Header, answer []byte) string {
	var refusal huma.ErrorModel
	switch {
	case entry.Status >= http.StatusBadRequest && json.Unmarshal(answer, &refusal) == nil:
		return refusal.Detail
	case slices.Contains(actionsWithResult, entry.Action):
		return string(bytes.TrimSpace(answer))
	default:
		return header.Get("Location")
	}
}

// userOf takes percent-encoding, since a browser puts no other Unicode into a header.
func userOf(r *http.Request) string {
	given := r.Header.Get("Freedoor-User")
	if decoded, err := url.PathUnescape(given); err == nil {
		return decoded
	}
	return given
}

type auditInput struct {
	Paging
	User   string `query:"user"`
	Action string `query:"action" doc:"An operationId, such as skip."`
}

func (a auditLog) register(api huma.API) {
	op := get("/v1/audit", "list-audit", "List who asked for which change, newest first")
	huma.Register(api, op, func(ctx context.Context, in *auditInput) (*reply[list[state.AuditEntry]], error) {
		filter := state.AuditFilter{User: in.User, Action: in.Action, Before: in.Cursor, Limit: in.Limit + 1}
		if a.retention > 0 {
			filter.Since = time.Now().Add(-a.retention)
		}
		entries, err := a.store.Audit.List(ctx, filter)
		return page(entries, in.Limit, func(e state.AuditEntry) int64 { return e.ID }), problemOf(err)
	})
}
