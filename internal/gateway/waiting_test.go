package gateway

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// inBubble runs a test on a fake clock, with a snapshot and two declared kinds.
func inBubble(t *testing.T, test func(r *rig)) {
	t.Helper()
	opts := withSnapshot(t)
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // closing TLS on a pipe waits for a deadline
		test(inMemory(t, opts))
	})
}

func TestAClusterMayTakeTwentySilentMinutes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.get(provider, "/apis").want(http.StatusOK)
		time.Sleep(20 * time.Minute)
		if r.lookups() != 1 {
			r.t.Errorf("%d lookups for one request", r.lookups())
		}
		// Its server gets the whole wait, counted from now.
		s := r.planServer()
		r.point(s.Endpoint)
		time.AfterFunc(90*time.Second, func() { r.start(s, func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) }) })
		r.send(provider, http.MethodPost, configMaps, "first").want(http.StatusOK, "first").wantAfter(90*time.Second, 92*time.Second)
		if told := r.tellings(); len(told) != 1 || !strings.Contains(told[0], "trying for up to 1m5") {
			r.t.Errorf("the user was told %q", told)
		}
		time.Sleep(20 * time.Minute)
		r.send(provider, http.MethodPost, configMaps, "second").want(http.StatusOK, "second").wantAfter(0, 0)
	})
}

func TestAWatchMayBeSilentForAnHour(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cluster(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			time.Sleep(time.Hour)
			_, _ = io.WriteString(w, "ADDED")
		})
		r.get(kubectl, configMaps+"?watch=true").want(http.StatusOK, "ADDED")
	})
}

func TestAStartingServersAnswersAreNotPassedOn(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.get(kubectl, configMaps).wantRefusal()
		ready := time.Now().Add(40 * time.Second)
		r.cluster(func(w http.ResponseWriter, req *http.Request) {
			if time.Now().Before(ready) && req.URL.Path == "/readyz" {
				w.WriteHeader(http.StatusInternalServerError)
			} else if time.Now().Before(ready) {
				w.WriteHeader(http.StatusNotFound)
			}
		})
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(40*time.Second, 42*time.Second)
	})
}

func TestAServerThatStaysUnreadyIsUsedInTheEnd(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.get(kubectl, configMaps).wantRefusal()
		r.cluster(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/readyz" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(118*time.Second, 122*time.Second)
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(0, 0)
	})
}

func TestTheWaitIsBoundedAndShared(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.point(r.planServer().Endpoint)
		r.get(kubectl, configMaps).wantRefusal("connection refused", "terraform state rm").wantAfter(18*time.Second, 20*time.Second)
		time.Sleep(time.Second)
		r.get(kubectl, configMaps).wantRefusal().wantAfter(0, 0)
		time.Sleep(time.Minute)
		r.get(kubectl, configMaps).wantRefusal().wantAfter(18*time.Second, 20*time.Second)

		// A new cluster gets longer, but a client hears from us before it gives up.
		r.point(r.planServer().Endpoint)
		r.get(kubectl, "/version?timeout=32s").wantRefusal().wantAfter(27*time.Second, 31*time.Second)
		r.get(kubectl, configMaps).wantRefusal().wantAfter(88*time.Second, 94*time.Second)
	})
}

func TestAMovedClusterIsRediscovered(t *testing.T) {
	inBubble(t, func(r *rig) {
		old := r.cluster(says("old"))
		r.get(kubectl, configMaps).want(http.StatusOK, "old")
		// First another CA at the same address, and then another address.
		for _, address := range []string{old.Server, "https://127.0.0.1:7443"} {
			old.http.Close()
			next, known := r.planServer(), old.Endpoint
			next.Server = address
			r.start(next, says(address))
			r.setDaemon(func(req api.AccessRequest) (api.Access, error) {
				if req.Rediscover {
					known = next.Endpoint
				}
				return accessTo(known, realToken), nil
			})
			r.get(kubectl, configMaps).want(http.StatusOK, address)
			old = next
		}
	})
}

func TestAServerIsAlwaysVerified(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.cluster(func(http.ResponseWriter, *http.Request) { r.t.Error("an unverified server got a request") })
		otherCA, noCA, otherName := s.Endpoint, s.Endpoint, s.Endpoint
		otherCA.CA, noCA.CA, otherName.TLSServerName = testbed.NewCA(r.t).PEM, "", "other.example.com"
		for _, endpoint := range []kube.Endpoint{otherCA, noCA, otherName} {
			r.point(endpoint)
			r.get(kubectl, configMaps).wantRefusal("failed to verify certificate", "--certificate-authority").without("state rm")
			r.get(provider, "/apis").wantRefusal("failed to verify certificate")
		}
		s.Server = strings.Replace(s.Server, "https", "http", 1)
		r.point(s.Endpoint)
		r.get(kubectl, configMaps).wantRefusal("not a plain https URL")
	})
}

func TestAnAbsentClusterIsLookedUpAtAPaceButNeverStale(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.get(provider, "/apis").want(http.StatusOK)
		time.Sleep(time.Millisecond)
		var crowd sync.WaitGroup
		for range 30 {
			crowd.Go(func() {
				r.get(provider, "/apis").want(http.StatusOK).wantAfter(0, 0)
				r.get(provider, configMaps).wantRefusal().wantAfter(0, time.Second)
			})
		}
		if crowd.Wait(); r.lookups() != 2 {
			r.t.Errorf("%d lookups in a second, want 2", r.lookups())
		}
		time.Sleep(time.Millisecond)
		r.cluster(says("here"))
		r.get(provider, configMaps).want(http.StatusOK, "here")
	})
}

func TestRefusalsAreReportedOnceAndAbsenceOnlyWhileItLasts(t *testing.T) {
	inBubble(t, func(r *rig) {
		want := func(messages ...string) {
			r.t.Helper()
			var got []string
			for _, refusal := range r.Refusals() {
				got = append(got, refusal.Message)
			}
			if !slices.Equal(got, messages) {
				r.t.Errorf("refusals = %q, want %q", got, messages)
			}
		}
		r.get(provider, "/apis")
		want()
		for _, err := range []error{fault.New(fault.Refused, "denied", ""), absence()} {
			r.fail(err)
			time.Sleep(time.Second)
			r.get(kubectl, configMaps)
			r.get(kubectl, "/version")
		}
		want("denied", "waiting for the cluster of demo: k3s.yaml does not exist")
		r.cluster(says(""))
		want("denied")
	})
}

func TestTheHelmProvidersFailedReadsAreNoticed(t *testing.T) {
	const releases = "/api/v1/namespaces/default/secrets?labelSelector=name%3Dweb%2Cowner%3Dhelm"
	inBubble(t, func(r *rig) {
		want := func(unread bool) {
			r.t.Helper()
			if r.ReleasesUnread() != unread {
				r.t.Errorf("ReleasesUnread = %v", !unread)
			}
		}
		r.get(kubectl, "/version")
		want(false)
		r.get(helmProvider, "/version")
		want(true)

		var status atomic.Int32
		status.Store(http.StatusCreated)
		r.cluster(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) })
		r.get(helmProvider, releases) // another release's
		want(true)
		r.send(helmProvider, http.MethodPost, "/api/v1/namespaces/default/secrets", "{}")
		want(false)
		status.Store(http.StatusForbidden)
		r.get(helmProvider, configMaps)
		want(false)
		r.get(helmProvider, releases).want(http.StatusForbidden)
		want(true)
		if told := r.tellings(); strings.Count(strings.Join(told, "\n"), "do not approve") != 1 {
			r.t.Errorf("the user was told %q", told)
		}
	})
}

func TestTheHelmProvidersReadsOutlastAServersHiccup(t *testing.T) {
	inBubble(t, func(r *rig) {
		recovers := time.Now().Add(10 * time.Second)
		r.cluster(func(w http.ResponseWriter, req *http.Request) {
			if time.Now().Before(recovers) && req.URL.Path != "/readyz" || req.URL.Query().Has("broken") {
				http.Error(w, "etcdserver: leader changed", http.StatusInternalServerError)
			}
		})
		r.get(kubectl, "/version").want(http.StatusInternalServerError).wantAfter(0, 0)
		if r.get(helmProvider, "/version").want(http.StatusOK); r.ReleasesUnread() {
			r.t.Error("a read that succeeded is reported")
		}
		r.get(helmProvider, "/version?broken").want(http.StatusInternalServerError, "leader changed").wantAfter(18*time.Second, 20*time.Second)
	})
}

func TestAnIngressesOwnPageIsAnOutage(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound} {
		inBubble(t, func(r *rig) {
			r.cluster(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Del("Audit-Id")
				w.Header().Set("Content-Type", "text/html")
				w.WriteHeader(status)
			})
			r.get(kubectl, configMaps+"/settings").want(http.StatusServiceUnavailable, "not its own")
		})
	}
}
