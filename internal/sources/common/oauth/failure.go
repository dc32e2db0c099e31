package oauth

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// maxQuote bounds what is repeated of a provider's words.
const maxQuote = 300

// Failure explains an error of the library's. It leaves out the reply's body,
// which the library would quote, and the secrets that were sent.
func (c *Client) Failure(err error, action string, sent ...string) *fault.Error {
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return remote.Unreachable(c.Service, err, c.CAHint)
	} else if !answered {
		return fault.New(fault.Unavailable, c.Service+" sent an answer that holds no token", "check its address, and any proxy or login page before it")
	}
	return Refusal{c.Service, refused.Response.StatusCode, refused.ErrorCode, refused.ErrorDescription}.Fault(action, append(sent, c.ClientSecret)...)
}

// Refusal is a token endpoint's failing answer. Code is empty if it was not the endpoint's own.
type Refusal struct {
	Service           string
	Status            int
	Code, Description string
}

// Fault returns the error, less the secrets that were sent.
func (r Refusal) Fault(action string, sent ...string) *fault.Error {
	said, _, _ := strings.Cut(strings.TrimSuffix(r.Code+": "+r.Description, ": "), "\n")
	for _, secret := range sent {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "[redacted]")
		}
	}
	message := fmt.Sprintf("%s would not %s: %.*q", r.Service, action, maxQuote, strings.TrimSpace(said))
	failure := remote.Answer{Service: r.Service, Status: r.Status, Own: r.Code != ""}.LoginFault(message, "check the client's id, its scopes and the grants that it is allowed")
	switch {
	case failure.Code == fault.Unavailable:
	case r.Code == "server_error" || r.Code == "temporarily_unavailable":
		failure.Code, failure.Hint = fault.Unavailable, "try again"
	case r.Code == "invalid_client":
		failure.Code, failure.Hint = fault.LoginRequired, "check the client's id, and its secret or certificate"
	case r.Code == "invalid_grant" || r.Code == "expired_token":
		failure.Code, failure.Hint = fault.LoginRequired, "try again"
	}
	return failure
}
