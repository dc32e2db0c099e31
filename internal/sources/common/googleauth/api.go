package googleauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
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

// ErrAPIDisabled is the cause of an error from an API that the project has not enabled.
var ErrAPIDisabled = errors.New("the API is not enabled in the project")

// Call sends the request with the token and decodes the reply. A 404 is
// [fault.NotFound].
func Call[Reply any](ctx context.Context, ch *Chain, token Token, call Request) (Reply, error) {
	var reply Reply
	transport, err := ch.authorized(token, call)
	if err != nil {
		return reply, err
	}
	method := http.MethodGet
	if call.Body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, call.URL, bytes.NewReader(call.Body))
	if err != nil {
		return reply, notAURL(call)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := transport(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) != nil {
		return reply, unreadable(req.URL.Host)
	}
	return reply, nil
}

func notAURL(call Request) error {
	return fault.New(fault.Usage, "cannot "+call.Action+": the API's address is not a URL", "check gcloud's api_endpoint_overrides")
}

// authorized returns a transport that sends any request to the call's URL, with
// the token. Every failure, a failing status too, is a [fault.Error].
func (ch *Chain) authorized(token Token, call Request) (remote.RoundTripper, error) {
	client, err := ch.settings.httpClient()
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(call.URL)
	if err != nil || address.Host == "" {
		return nil, notAURL(call)
	}
	return func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL, req.Host = address, ""
		req.Header.Set("Authorization", "Bearer "+token.Value)
		resp, err := client.Do(req)
		if err != nil {
			return nil, remote.Unreachable(address.Host, err, caHint)
		}
		if resp.StatusCode == http.StatusOK {
			return resp, nil
		}
		defer resp.Body.Close()
		return nil, ch.refusal(address.Host, resp, token, call)
	}, nil
}

func (ch *Chain) refusal(host string, resp *http.Response, token Token, call Request) error {
	type detail struct{ Reason string }
	var reply struct {
		Error struct {
			Message string
			Details []detail
		}
	}
	own := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) == nil && reply.Error.Message != ""
	answer := remote.Answer{Service: host, Status: resp.StatusCode, Own: own}
	message := fmt.Sprintf("cannot %s: %s answered %d: %s", call.Action, host, resp.StatusCode, strings.ReplaceAll(reply.Error.Message, token.Value, "[token]"))
	switch {
	case answer.Code() == fault.LoginRequired:
		return answer.Fault(message, "the token from "+ch.Origin+" has ended or was revoked: log in to Google again")
	case own && slices.Contains(reply.Error.Details, detail{"SERVICE_DISABLED"}):
		return fault.Wrap(fault.Refused, ErrAPIDisabled, strings.TrimSuffix(message, "."), "enable it with `gcloud services enable`")
	}
	return answer.Fault(message, call.Hint)
}

// httpClient retries, since no request to Google spends anything.
func (s *settings) httpClient() (*http.Client, error) {
	client, err := remote.HTTPClient(s.caller, s.property("core", "custom_ca_certs_file"), "gcloud's core/custom_ca_certs_file", caHint)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: remote.Retrying(client, remote.Repeatable), CheckRedirect: remote.RefuseRedirect}, nil
}
