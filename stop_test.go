package weir

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAStopSaysThatRowsWereNotDelivered(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	deaf := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stop(io.ErrClosedPipe)
		<-r.Context().Done()
	}))
	defer deaf.Close()
	printer, err := NewPrinter("jsonl", io.Discard)
	if err == nil {
		_, err = Run(ctx, Options{}, printer, Script{Text: "INSERT INTO '" + deaf.URL + "' WITH (timeout = '1 minute') SELECT 1 AS n"})
	}
	if err == nil || !strings.Contains(err.Error(), "had not taken") {
		t.Errorf("the run ends with %v", err)
	}
}
