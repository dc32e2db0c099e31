package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// Unreachable is the error for a request that got no answer from the named
// service. It drops the request's URL, whose query may hold a secret. caHint
// says how to trust a private CA.
func Unreachable(service string, err error, caHint string) *fault.Error {
	for {
		failed, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = failed.Err
	}
	hint := "check the address, the network and HTTPS_PROXY"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		hint = caHint
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		hint = "that port serves plain HTTP: check the port, or start the address with http://"
	} else if sys.IsNobodyListening(err) {
		hint = "nothing listens there: check that the server is running, its address, and HTTPS_PROXY"
	}
	failure := fault.Wrap(fault.Unavailable, err, "cannot reach "+service, hint)
	if errors.Is(err, context.DeadlineExceeded) {
		failure.Message = "cannot reach " + service + ": it did not answer in time"
	}
	return failure
}

// Answer is a failing HTTP status, with who gave it.
type Answer struct {
	Service string
	Status  int
	// Own says that the reply has the service's own form of error. Any other
	// comes from a proxy or an ingress, and is an outage whatever its status.
	Own bool
}

// Code gives the answer its usual meaning.
func (a Answer) Code() fault.Code {
	switch {
	case !a.Own, isTransient(a.Status):
		return fault.Unavailable
	case a.Status == http.StatusUnauthorized:
		return fault.LoginRequired
	case a.Status == http.StatusNotFound:
		return fault.NotFound
	default:
		return fault.Refused
	}
}

// Fault returns the error for the answer. message and hint are for the
// service's own reply.
func (a Answer) Fault(message, hint string) *fault.Error {
	switch {
	case !a.Own:
		return fault.New(fault.Unavailable, fmt.Sprintf("%s answered %d, with a reply that is not its own", a.Service, a.Status), "check its address, and any proxy, ingress or login page before it")
	case isTransient(a.Status):
		hint = "try again"
	}
	return fault.New(a.Code(), message, hint)
}

// LoginFault is [Answer.Fault] for a login, where what is not found is refused.
func (a Answer) LoginFault(message, hint string) *fault.Error {
	failure := a.Fault(message, hint)
	if failure.Code == fault.NotFound {
		failure.Code = fault.Refused
	}
	return failure
}

func isTransient(status int) bool {
	return wasTurnedAway(status) || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError
}

// IsJSON reports whether a reply says that it is JSON, as no error page does.
func IsJSON(header http.Header) bool { return strings.Contains(header.Get("Content-Type"), "json") }

// IsPage reports whether a reply is HTML. It is all that tells a proxy from a
// service whose errors have no form of their own.
func IsPage(header http.Header) bool { return strings.Contains(header.Get("Content-Type"), "html") }
