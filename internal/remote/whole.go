package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxHeld bounds what is read ahead. The rest is left to the reader's own limit.
const maxHeld = 4 << 20

// ErrCutShort says that a request succeeded, and its answer did not all arrive.
var ErrCutShort = fmt.Errorf("its answer was cut short: %w", io.ErrUnexpectedEOF)

// Whole reads a successful reply before it returns, so that one which is cut short
// fails the request. Libraries retry a request, and never the reading of a reply.
func Whole(next http.RoundTripper) RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
			return resp, err
		}
		held, err := io.ReadAll(io.LimitReader(resp.Body, maxHeld))
		if len(held) == maxHeld {
			resp.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(bytes.NewReader(held), resp.Body), resp.Body}
			return resp, nil
		}
		resp.Body.Close()
		switch {
		case err != nil && req.Context().Err() != nil:
			return nil, req.Context().Err()
		case err != nil, IsJSON(resp.Header) && endsEarly(held):
			return nil, ErrCutShort
		}
		resp.Body = io.NopCloser(bytes.NewReader(held))
		return resp, nil
	}
}

// endsEarly is for a cut that HTTP does not show, as in a reply that states no length.
func endsEarly(text []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}
