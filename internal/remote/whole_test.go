package remote

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyARepeatableRequestIsSentAgainAfterACut(t *testing.T) {
	long := `"` + strings.Repeat("x", maxHeld) + `"`
	for _, row := range []struct {
		first  string
		safety Safety
		want   string
	}{
		{`{"token": "ab`, Repeatable, "{}"},
		{`{"token": "ab`, Once, ""},
		{"not JSON", Repeatable, "not JSON"},
		{long, Repeatable, long},
	} {
		replies := make(chan string, 2)
		replies <- row.first
		replies <- "{}"
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, <-replies)
		}))
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		var got []byte
		resp, err := Retrying(server.Client(), row.safety).RoundTrip(req)
		if err == nil {
			got, err = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		if server.Close(); string(got) != row.want || errors.Is(err, ErrCutShort) != (row.want == "") {
			t.Errorf("after %.20q: %.20q, %v", row.first, got, err)
		}
	}
}
