package aks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources/common/oauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// maxErrorBody bounds what is kept of a failing reply.
const maxErrorBody = 64 << 10

// recordingTransport carries the library's requests and remembers how the last one ended,
// since the library's own errors quote whole replies.
type recordingTransport struct {
	client *http.Client
	err    error
	status int
	body   []byte
}

func newRecordingTransport(c *caller.Caller) (*recordingTransport, error) {
	client, err := remote.HTTPClient(c, "", "", "")
	return &recordingTransport{client: client}, err
}

func (l *recordingTransport) options() azcore.ClientOptions {
	return azcore.ClientOptions{Transport: l, Retry: policy.RetryOptions{MaxRetries: 2, RetryDelay: remote.FirstPause, MaxRetryDelay: remote.MaxPause}}
}

func (l *recordingTransport) Do(req *http.Request) (*http.Response, error) {
	resp, err := l.client.Do(req)
	if l.err, l.status, l.body = err, 0, nil; err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		l.status = resp.StatusCode
		l.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // one that is cut short is not the service's own
		resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(l.body))
	}
	return resp, err
}

func (l *recordingTransport) tokenFailure(who *principal) *fault.Error {
	service := entraID
	if who.method == loginManaged {
		service = "the managed identity's endpoint"
	}
	var said struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
		// Message is App Service's.
		Message string `json:"message"`
	}
	switch _ = json.Unmarshal(l.body, &said); {
	case l.err != nil:
		return remote.Unreachable(service, l.err, caHint)
	case l.status == 0:
		return fault.New(fault.Unavailable, service+" sent an answer that holds no token", "check the tenant and the authority host, and any proxy before it")
	}
	failure := oauth.Refusal{Service: service, Status: l.status, Code: cmp.Or(said.Code, said.Message), Description: said.Description}.Fault("give a token", who.secret, who.assertion)
	if !fault.IsOutage(failure) { // it has no other reason to refuse an application
		failure.Code, failure.Hint = fault.LoginRequired, "check the tenant, the client's id, and its secret, certificate or federated credential"
	}
	return failure
}
