package googleauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

const (
	caHint          = "set CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE to a PEM file that has the CA"
	impersonateHint = "check the address, and grant roles/iam.serviceAccountTokenCreator on each account to the one before it"
	maxReply        = 4 << 20
)

// errReauthenticate is an organisation's demand that the user prove themselves again.
var errReauthenticate = errors.New("the organisation demands a new login")

// refusalWatcher keeps the outcome of the library's latest request, because
// several of its flows report a status only as text, together with the reply.
type refusalWatcher struct {
	next     http.RoundTripper
	file     file
	answered bool
	failure  error
}

func (w *refusalWatcher) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.next.RoundTrip(req)
	if err != nil {
		w.failure = remote.Unreachable(req.URL.Host, err, caHint)
		return nil, err
	}
	w.answered, w.failure = req.Method == http.MethodPost, nil
	if resp.StatusCode >= http.StatusBadRequest {
		w.failure = w.refusal(req, resp)
	}
	return resp, nil
}

// refusal quotes only OAuth's error code: a description may repeat the token.
func (w *refusalWatcher) refusal(req *http.Request, resp *http.Response) error {
	var reply struct {
		// Error is OAuth's code, or an API's object.
		Error   json.RawMessage `json:"error"`
		Subtype string          `json:"error_subtype"`
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply)
	var reason string
	if json.Unmarshal(reply.Error, &reason) != nil || strings.Trim(reason, "abcdefghijklmnopqrstuvwxyz_") != "" {
		reason = ""
	}
	answer := remote.Answer{Service: req.URL.Host, Status: resp.StatusCode, Own: reply.Error != nil}
	message := strings.TrimSpace(fmt.Sprintf("cannot log in with %s: %s answered %d %s", w.file, req.URL.Host, resp.StatusCode, reason))
	switch {
	case answer.Code() == fault.Unavailable:
		return answer.Fault(message, "")
	case reply.Subtype == "invalid_rapt" || reply.Subtype == "rapt_required":
		return fault.Wrap(fault.LoginRequired, errReauthenticate, message, w.file.hint)
	case reason == "invalid_grant":
		return fault.New(fault.LoginRequired, message, w.file.hint)
	case strings.HasSuffix(req.URL.Path, ":generateAccessToken"):
		return answer.LoginFault(message, impersonateHint)
	default:
		return answer.LoginFault(message, w.file.hint)
	}
}

func unreadable(service string) error {
	return fault.New(fault.Unavailable, service+" sent an answer that cannot be used", "check its address and any proxy before it")
}
