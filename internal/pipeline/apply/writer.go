package apply

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/pipeline/skip"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/checkpoint"
)

// writer has the applier's transaction on the target.
type writer struct {
	target   *sink.Connection
	stage    Stage
	position *position
	rejecter *rejecter
	serial   *checkpoint.Serial
	purge    func(ctx context.Context, version int64) error

	// tx stays open between batches only in the middle of a source transaction.
	tx sink.Tx
	// hurries says that the next transaction may send its rows with its commit.
	hurries bool
}

func (w *writer) inTransaction() bool { return w.tx != nil }

// begin returns the open transaction, and begins one if there is none.
func (w *writer) begin(ctx context.Context) (sink.Tx, error) {
	if w.tx != nil {
		return w.tx, nil
	}
	tx, err := w.target.Sink.Begin(ctx, w.rejecter.onReject)
	if err != nil {
		return nil, err
	}
	if w.hurries {
		tx.Hurry()
	}
	w.tx = tx
	return tx, nil
}

// write applies live changes, and stores what must be durable before they are committed.
func (w *writer) write(ctx context.Context, live []change.Change) error {
	if err := w.stage.Apply(ctx, live, w.begin); err != nil {
		return err
	}
	return w.storeRejects(ctx)
}

func (w *writer) storeRejects(ctx context.Context) error {
	rejects := w.rejecter.takePending()
	if len(rejects) == 0 {
		return nil
	}
	w.position.mustSave = true
	return w.stage.Reject(ctx, rejects)
}

// commit saves the position that has been read, together with any writes.
func (w *writer) commit(ctx context.Context) error {
	tx, err := w.begin(ctx)
	if err != nil {
		return err
	}
	at := w.position.read
	if err := w.serial.Commit(ctx, tx, at); err != nil {
		return err
	}
	w.tx = nil
	newVersion := w.position.saved.Version != at.Version
	w.position.noteSaved()
	if !newVersion {
		return nil
	}
	// Stored XA transactions and replaced definitions may go only when no restart can need them.
	if err := w.target.Flush(ctx); err != nil {
		return err
	}
	return w.purge(ctx, at.Version)
}

func (w *writer) rollBack() {
	w.rejecter.dryRun = skip.Counter{}
	w.rejecter.refusedRows = nil
	if w.tx != nil {
		w.tx.Rollback()
		w.tx = nil
	}
}
