package gateway

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

func away() error { return fault.New(fault.NoDaemon, "no daemon answers", "") }

func TestAHeldCredentialServesWhileTheDaemonIsAway(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.cluster(says("served"))
		r.get(kubectl, configMaps).want(http.StatusOK)
		r.fail(away())
		time.Sleep(4 * time.Minute)
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(0, 0)

		time.Sleep(time.Minute) // to its expiry
		r.get(kubectl, configMaps).wantRefusal("no daemon answers")
		time.Sleep(time.Minute)
		time.AfterFunc(5*time.Second, func() { r.point(s.Endpoint) })
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(5*time.Second, 6*time.Second)
	})
}

func TestAHeldCredentialServesAnOutageOnTheDaemonsWord(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cluster(says("served"))
		r.get(kubectl, configMaps).want(http.StatusOK)
		r.setDaemon(func(req api.AccessRequest) (api.Access, error) {
			if req.Holds == "" {
				return api.Access{}, fault.New(fault.Unavailable, "Vault is down", "")
			}
			return api.Access{KeepHeld: true}, nil
		})
		r.get(kubectl, configMaps).want(http.StatusOK)
		time.Sleep(5 * time.Minute)
		r.get(kubectl, configMaps).wantRefusal("Vault is down")
	})
}

func TestAnyErrorOfTheDaemonsEndsTheHeldCredential(t *testing.T) {
	for _, code := range []fault.Code{fault.Other, fault.Usage, fault.LoginRequired, fault.Refused, fault.Unavailable, fault.NotFound} {
		for _, about := range []fault.Subject{fault.Requested, fault.Login, fault.EndedLogin, fault.InteractiveLogin} {
			inBubble(t, func(r *rig) {
				r.cluster(says("served"))
				r.send(provider, http.MethodPost, configMaps, "{}").want(http.StatusOK)
				r.fail(fault.New(code, "the cause", "the fix").Of(about))
				r.send(provider, http.MethodPost, configMaps, "{}").wantRefusal("the cause (hint: the fix")
				r.fail(away())
				r.send(provider, http.MethodPost, configMaps, "{}").wantRefusal()
			})
		}
	}
}

func TestASwitchEndsTheHeldCredentialWhileTheDaemonIsAway(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cluster(says("served"))
		r.get(kubectl, configMaps).want(http.StatusOK)
		r.fail(away())
		r.switched.Store(true)
		r.get(kubectl, configMaps).wantRefusal("no daemon answers")
	})
}

func TestAProcessThatKeepsItsClusterReachesNeitherAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) })
		r := inMemory(t, Options{KeepsCluster: true})
		r.cluster(says("old"))
		r.get(kubectl, configMaps).want(http.StatusOK, "old")
		other := r.planServer()
		other.Server = "https://127.0.0.1:7443"
		r.point(r.start(other, says("new")).Endpoint)
		r.send(provider, http.MethodPost, configMaps, "{}").wantRefusal("has become another cluster")
		if r.Replaced() == nil {
			t.Error("no warning that it was replaced")
		}
		r.fail(away())
		r.send(provider, http.MethodPost, configMaps, "{}").wantRefusal("no daemon answers")
	})
}

func TestOnlyTheFirstRequestWaitsForAFrozenDaemon(t *testing.T) {
	inBubble(t, func(r *rig) {
		silence := func(d time.Duration) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.silentFor = d
		}
		r.cluster(says("served"))
		r.get(kubectl, configMaps).want(http.StatusOK)
		silence(frozenAfter)
		r.fail(fault.Wrap(fault.NoDaemon, plugin.Silence{Timeout: frozenAfter}, "the daemon", ""))
		r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(frozenAfter, frozenAfter)
		for range 5 {
			r.get(kubectl, configMaps).want(http.StatusOK).wantAfter(0, 0)
			time.Sleep(20 * time.Second)
		}
		if told := r.tellings(); len(told) != 1 || !strings.Contains(told[0], "did not answer") {
			r.t.Errorf("the user was told %q", told)
		}

		silence(0)
		r.fail(fault.New(fault.LoginRequired, "logged out", ""))
		time.Sleep(2 * frozenAfter)
		r.get(kubectl, configMaps).wantRefusal("logged out")
	})
}
