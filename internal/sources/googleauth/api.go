package googleauth

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// Request is a call to one of Google's REST APIs.
type Request struct {
	URL string
	// Body is JSON to post. Without it, the request is a GET.
	Body []byte
	// Action completes "cannot ...", and Hint says what to do about a refusal.
	Action, Hint string
}

// APIURL returns the root of an API, such as container, with no trailing slash.
func (ch *Chain) APIURL(api string) string { return ch.settings.apiURL(api) }

// Call sends the request with the token and decodes the reply. A 404 is
// [fault.NotFound].
func Call[Reply any](ctx context.Context, ch *Chain, token Token, call Request) (Reply, error) {
	var reply Reply
	client, err := ch.settings.httpClient()
	if err != nil {
		return reply, err
	}
	method := http.MethodGet
	if call.Body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, call.URL, bytes.NewReader(call.Body))
	if err != nil || req.URL.Host == "" {
		return reply, fault.New(fault.Usage, "cannot "+call.Action+": the API's address is not a URL", "check gcloud's api_endpoint_overrides")
	}
	req.Header.Set("Authorization", "Bearer "+token.Value)
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return reply, remote.Unreachable(req.URL.Host, err, caHint)
	}
	defer resp.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode == http.StatusOK {
		if decoder.Decode(&reply) != nil {
			return reply, unreadable(req.URL.Host)
		}
		return reply, nil
	}
	var refusal struct{ Error struct{ Message string } }
	message := fmt.Sprintf("cannot %s: %s answered %d", call.Action, req.URL.Host, resp.StatusCode)
	if decoder.Decode(&refusal) == nil && refusal.Error.Message != "" {
		message += ": " + strings.ReplaceAll(refusal.Error.Message, token.Value, "[token]")
	}
	switch code := remote.CodeForStatus(resp.StatusCode); code {
	case fault.LoginRequired:
		return reply, fault.New(code, message, "the token from "+ch.Origin+" has ended or was revoked: log in to Google again")
	case fault.Unavailable:
		return reply, fault.New(code, message, "try again")
	default:
		return reply, fault.New(code, message, call.Hint)
	}
}

func (s *settings) httpClient() (*http.Client, error) {
	return remote.HTTPClient(s.caller, s.property("core", "custom_ca_certs_file"), "gcloud's core/custom_ca_certs_file", caHint)
}
