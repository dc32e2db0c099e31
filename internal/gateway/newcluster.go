package gateway

import (
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kube-cred/kube-cred/internal/kube"
)

const (
	// A cluster is new for newFor. It may then refuse an identity for accessLag,
	// until that identity's access entry or binding has taken effect.
	newFor    = 10 * time.Minute
	accessLag = 30 * time.Second
)

// createdAt is when a cluster began to serve, as well as is known: its source's
// word, or else the age of its oldest CA.
func createdAt(endpoint kube.Endpoint) (made time.Time) {
	if endpoint.Created != 0 {
		return time.Unix(endpoint.Created, 0)
	}
	certificates, _ := cert.ParseCertsPEM([]byte(endpoint.CA))
	for _, ca := range certificates {
		if made.IsZero() || ca.NotBefore.Before(made) {
			made = ca.NotBefore
		}
	}
	return made
}

// awaitsAccess pauses after a refusal by a new cluster, and reports whether to
// send the request again. Each identity gets one such wait.
func (u *upstream) awaitsAccess(l *link, req *http.Request, status int, retries *retries) bool {
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	if !refused || !canResend(req) || reachesWorkload(req) || time.Since(createdAt(l.endpoint)) > newFor && !u.availability.appearedWithin(newFor) {
		return false
	}
	n, key := u.locator.network, [2]string{l.endpoint.Server, l.identity}
	n.mu.Lock()
	first, waiting := n.firstRefused[key]
	if !waiting {
		first = time.Now()
		n.firstRefused[key] = first
	}
	n.mu.Unlock()
	if !waiting {
		u.tell(fmt.Sprintf("the new cluster at %s answers %d; waiting up to %s for its access settings to take effect", l.endpoint.Server, status, accessLag))
	}
	return time.Since(first) < accessLag && retries.pause()
}
