package remote

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	"github.com/kube-cred/kube-cred/internal/fault"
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
	}
	return fault.Wrap(fault.Unavailable, err, "cannot reach "+service, hint)
}

// CodeForStatus gives the usual meaning of a failing HTTP status.
func CodeForStatus(status int) fault.Code {
	switch {
	case status == http.StatusUnauthorized:
		return fault.LoginRequired
	case status == http.StatusNotFound:
		return fault.NotFound
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return fault.Unavailable
	default:
		return fault.Refused
	}
}
