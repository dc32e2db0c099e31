package gateway

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// refusingFor answers 403 until the lag has passed.
func refusingFor(lag time.Duration) http.HandlerFunc {
	began := time.Now()
	return func(w http.ResponseWriter, req *http.Request) {
		if time.Since(began) < lag && req.URL.Path != "/readyz" {
			WriteStatus(w, http.StatusForbidden, fault.New(fault.Refused, "no access entry", ""))
		}
	}
}

func TestOnlyANewClusterIsGivenTimeToAdmitAnIdentity(t *testing.T) {
	for name, c := range map[string]struct {
		age, lag    time.Duration
		status      int
		least, most time.Duration
	}{
		"new, and admits it late":  {time.Minute, 10 * time.Second, http.StatusOK, 10 * time.Second, 11 * time.Second},
		"new, and never admits it": {9 * time.Minute, time.Hour, http.StatusForbidden, accessLag, accessLag + time.Second},
		"old":                      {11 * time.Minute, 10 * time.Second, http.StatusForbidden, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := inMemory(t, Options{})
				s := r.cluster(refusingFor(c.lag))
				s.Created = time.Now().Add(-c.age).Unix()
				r.point(s.Endpoint)
				r.get(helmProvider, "/version").want(c.status).wantAfter(c.least, c.most)
				r.get(helmProvider, "/version").want(c.status).wantAfter(0, 0)
				if r.ReleasesUnread() != (c.status != http.StatusOK) {
					t.Errorf("releases unread: %v, after %q", r.ReleasesUnread(), r.tellings())
				}
			})
		})
	}
}
