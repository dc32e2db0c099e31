package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// personsSource has a login that takes a person, and that renew renews.
type personsSource struct {
	clusterOf
	renew *func(sources.LoginRequest) (sources.Login, error)
}

func (s personsSource) Identify(c *caller.Caller) (sources.Identity, error) {
	identity, err := s.clusterOf.Identify(c)
	identity.InteractiveLogin = true
	return identity, err
}

func (s personsSource) Login(_ context.Context, _ *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	return (*s.renew)(req)
}

// loggedIn returns a call whose caller has no keyring.
func loggedIn(t *testing.T, login sources.Login, renew *func(sources.LoginRequest) (sources.Login, error)) (*Broker, Call) {
	t.Helper()
	b, c := newBroker(t, Options{}), caller.New(append(testbed.HomeEnv(t.TempDir()), "KUBE_CRED_KEYRING=0"), "/")
	plan, err := b.Plan(c.Fresh(), &target.Target{Name: "prod", Spec: target.Spec{Source: "file"}, Source: personsSource{clusterOf{new(issuer), "prod"}, renew}, Refresh: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	call := Call{Plan: plan, Caller: c}
	if _, err := b.AcceptLogin(call, login, nil); err != nil {
		t.Fatal(err)
	}
	return b, call
}

func renewableLogin() sources.Login {
	return sources.Login{Data: []byte(`"token"`), Subject: "ada", Renewal: "refresh", Expires: after(time.Minute)}
}

func TestReadinessFollowsTheLatestRenewal(t *testing.T) {
	for name, row := range map[string]struct {
		unusable *fault.Error
		err      error
		want     api.State
	}{
		"no ID token":                {unusable: fault.New(fault.LoginRequired, "no ID token", "").Of(fault.InteractiveLogin), want: api.NeedsLogin},
		"a bad signature":            {unusable: fault.New(fault.Refused, "bad signature", ""), want: api.Broken},
		"a refusal":                  {err: fault.New(fault.LoginRequired, "refused", ""), want: api.NeedsLogin},
		"an outage":                  {err: fault.New(fault.Unavailable, "down", ""), want: api.Ready},
		"an outage, or a dead login": {err: fault.New(fault.Unavailable, "500", "").Of(fault.InteractiveLogin), want: api.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				renew := func(req sources.LoginRequest) (sources.Login, error) {
					return sources.Login{Renewal: req.Renewal, Unusable: row.unusable}, row.err
				}
				b, call := loggedIn(t, renewableLogin(), &renew)
				time.Sleep(2 * time.Minute)
				if _, err := b.Credential(t.Context(), call, Rejection{}); err == nil || b.Readiness(t.Context(), call).State != row.want {
					t.Errorf("after %v, the state is %q, want %q", err, b.Readiness(t.Context(), call).State, row.want)
				}
				renew = func(req sources.LoginRequest) (sources.Login, error) {
					if req.Renewal != "refresh" {
						return sources.Login{}, fault.New(fault.LoginRequired, "the login was not kept", "")
					}
					return renewableLogin(), nil
				}
				_, err := b.Credential(t.Context(), call, Rejection{})
				if time.Sleep(time.Hour); err != nil || b.Readiness(t.Context(), call).State != api.Ready {
					t.Errorf("not ready after a renewal: %v", err)
				}
			})
		})
	}
}

func TestAnUnsavedLoginIsListedEvenAfterItsTokenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := loggedIn(t, renewableLogin(), nil)
		for range 2 {
			if _, logins := b.Inventory(); len(logins) != 1 || logins[0].Identity != "ada" || logins[0].Unsaved != "no keyring is in use" {
				t.Errorf("the logins are %+v", logins)
			}
			time.Sleep(time.Hour)
			b.Sweep()
		}
	})
}

func TestARenewalThatBeganBeforeANewLoginDoesNotEndIt(t *testing.T) {
	old, current := sources.Login{Data: []byte(`"old"`)}, sources.Login{Data: []byte(`"new"`), Expires: after(time.Hour), Unrepeatable: true}
	b, call := loggedIn(t, current, nil)
	_, _ = b.renewInteractiveLogin(t.Context(), call, sources.LoginRequest{Previous: &old}, func(_ context.Context, req sources.LoginRequest) (sources.Login, error) {
		if string(req.Previous.Data) == `"old"` {
			return sources.Login{}, fault.New(fault.LoginRequired, "revoked", "").Of(fault.EndedLogin)
		}
		return *req.Previous, nil
	})
	if b.ForgetAll(AllLogins); b.Readiness(t.Context(), call).State != api.Ready {
		t.Error("the verdict on the old login ended the new one")
	}
}

func TestARenewalAsAnotherPersonEndsTheLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		as := func(owner string) sources.Login {
			login := renewableLogin()
			login.Owner = owner
			return login
		}
		var owner string
		renew := func(sources.LoginRequest) (sources.Login, error) { return as(owner), nil } //nolint:unparam // loggedIn sets the type
		b, call := loggedIn(t, as("ada"), &renew)
		for _, owner = range []string{"ada", "", "eve"} {
			time.Sleep(2 * time.Minute)
			if _, err := b.Credential(t.Context(), call, Rejection{}); fault.Is(err, fault.LoginRequired) != (owner == "eve") {
				t.Errorf("renewed as %q: %v", owner, err)
			}
		}
		if state := b.Readiness(t.Context(), call).State; state != api.NeedsLogin {
			t.Errorf("the state is %q", state)
		}
	})
}

func TestAGatewayCannotVouchForAnInteractiveLogin(t *testing.T) {
	b, call := loggedIn(t, renewableLogin(), nil)
	if key, err := b.PresentKey(t.Context(), call); key != "" || err != nil {
		t.Errorf("its key is %q: %v", key, err)
	}
}
