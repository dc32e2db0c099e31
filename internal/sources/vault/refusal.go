package vault

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

const maxQuote = 400

// refusal is a failing status from Vault. One status covers many causes, such
// as 500 for both a typing error and an outage, so the reason has to be read.
type refusal struct {
	address *url.URL
	path    string
	status  int
	reason  string
	// own is unset for the reply of a proxy or an ingress.
	own bool
	// mayLackData says that the path is a KV secret's, in a mount of unknown version.
	mayLackData bool
}

// newRefusal quotes only Vault's own list of errors. Another body comes from a
// proxy, and may echo the request.
func (v *connection) newRefusal(path string, r reply, isSecret bool) *refusal {
	var body api.ErrorResponse
	own := json.Unmarshal(r.body, &body) == nil && body.Errors != nil || isSecret
	reason := strings.Join(body.Errors, "; ")
	if _, list, ok := strings.Cut(reason, " occurred:\n\t* "); ok {
		reason = strings.ReplaceAll(list, "\n\t* ", "; ")
	}
	for _, secret := range append([]string{v.token}, v.hidden...) {
		if secret != "" {
			reason = strings.ReplaceAll(reason, secret, "[secret]")
		}
	}
	reason = strings.Join(strings.FieldsFunc(reason, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	found := &refusal{address: v.address, path: path, status: r.status, reason: reason}
	found.own = own && (v.token == "" || found.inVaultsWords())
	found.reason = fmt.Sprintf("%.*s", maxQuote, reason)
	return found
}

// inVaultsWords tells Vault's 403 or 404 from that of an API gateway, which may
// send a list of errors too. It holds only for requests with a token: a login is
// refused in its auth method's own words.
func (r *refusal) inVaultsWords() bool {
	switch r.status {
	case http.StatusForbidden:
		return r.says("permission denied", "invalid token", "preflight capability check")
	case http.StatusNotFound:
		return r.reason == "" || r.says("no handler for route", "unsupported path", "namespace", "enterprise-only")
	}
	return true
}

func (r *refusal) Error() string {
	message := fmt.Sprintf("Vault answered %d for %s", r.status, r.path)
	if r.reason != "" {
		message += ": " + r.reason
	}
	return message
}

func (r *refusal) says(phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(r.reason, phrase) {
			return true
		}
	}
	return false
}

// outage reports whether the same request might succeed later.
func (r *refusal) outage() bool {
	return r.answer().Code() == fault.Unavailable
}

func (r *refusal) answer() remote.Answer {
	return remote.Answer{Service: "Vault at " + r.address.String(), Status: r.status, Own: r.own}
}

// is reports whether Vault itself gave the status.
func (r *refusal) is(status int) bool { return r.own && r.status == status }

// deadToken reports whether the token has expired, or been revoked or used up.
func (r *refusal) deadToken() bool {
	return r.is(http.StatusForbidden) && r.says("invalid token") || r.says("token had one use left")
}

func (r *refusal) unknownRole() bool {
	return r.is(http.StatusBadRequest) && r.says("role") &&
		r.says("does not exist", "not found", "could not be found", "unknown role", "invalid role name")
}

func (r *refusal) as(code fault.Code, hint string) *fault.Error {
	// Such an address is not refused outright, since a front end may route by that prefix.
	if r.address.Scheme != "unix" && strings.HasSuffix(r.address.Path, "/v1") {
		hint = "remove /v1 from Vault's address, since every request adds it; otherwise " + hint
	}
	return fault.New(code, r.Error(), hint)
}

// plain gives the status its usual meaning.
func (r *refusal) plain(hint string) *fault.Error {
	switch {
	case !r.own:
		return r.answer().Fault("", "")
	case r.says("Vault is sealed"):
		return r.as(fault.Unavailable, "ask Vault's operator to unseal it")
	case r.outage():
		return r.as(fault.Unavailable, "try again later; `vault status` and Vault's log say more")
	case r.is(http.StatusNotFound):
		return r.as(fault.NotFound, "check the mount's path and the Vault namespace; `vault secrets list` shows the mounts")
	}
	return r.as(r.answer().Code(), hint)
}

func refused(err error) (*refusal, bool) { return errors.AsType[*refusal](err) }

// explain makes any error of a request fit for users.
func explain(err error, hint string) error {
	if r, ok := refused(err); ok {
		return r.plain(hint)
	}
	return err
}

// incomplete is the error for a success that lacks what was asked for.
func incomplete(path, what string) error {
	return fault.New(fault.NotFound, fmt.Sprintf("Vault's reply for %s has no %s", path, what), "check that the right kind of engine or auth method is mounted there")
}
