package fault

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func firstOf(values []string) string { return values[0] }

func TestCatchNamesThePanicAndItsPlace(t *testing.T) {
	err := Catch(func() error { return errors.New(firstOf(nil)) })
	if !Is(err) || !errors.Is(err, ErrPanic) {
		t.Fatalf("got %v, want a fault that wraps ErrPanic", err)
	}
	for _, want := range []string{"index out of range", "in fault.firstOf (panic_test.go:", "Cure: "} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from %q", want, err)
		}
	}
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) || Is(err) {
		t.Errorf("an ordinary error became %v", err)
	}
}

func TestAPanicEndsItsGroup(t *testing.T) {
	group, ctx := NewGroup(t.Context())
	group.Go(func() error { <-ctx.Done(); return ctx.Err() })
	group.Go(func() error { panic(strings.Repeat("x", 1<<20)) })
	if err := group.Wait(); !errors.Is(err, ErrPanic) || len(err.Error()) > 1000 {
		t.Errorf("got %.2000v, want a short fault that wraps ErrPanic", err)
	}
}

func TestSuperviseStartsATaskAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		runs := 0
		Supervise(t.Context(), slog.New(slog.NewTextHandler(&logged, nil)), "purge", func(context.Context) {
			runs++
			if runs < 3 {
				panic("broken")
			}
		})
		if runs != 3 || strings.Count(logged.String(), "task=purge") != 2 {
			t.Errorf("after %d runs the log is:\n%s", runs, &logged)
		}
	})
}
