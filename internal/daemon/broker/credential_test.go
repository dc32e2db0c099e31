package broker

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

func callFor(t *testing.T, b *Broker, source sources.Source) Call {
	t.Helper()
	c := caller.New([]string{"SECRET=a"}, "/")
	plan, err := b.Plan(c.Fresh(), &target.Target{Name: "test", Spec: target.Spec{Source: "file"}, Source: source, Refresh: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	return Call{Plan: plan, Caller: c}
}

type plugin struct{ clusterOf }

func (plugin) Command(*caller.Caller) ([]string, error) { return []string{"/plugin"}, nil }

func TestACallerWhoLeftIsNotAskedAgain(t *testing.T) {
	b, asked := newBroker(t, Options{}), 0
	call := callFor(t, b, plugin{clusterOf{&issuer{}, "east"}})
	call.Foreground = func(context.Context, []string, []string) (string, error) {
		if asked++; asked > 1 {
			return "", errors.New("asked again")
		}
		return "", cache.ErrAbandoned
	}
	if _, err := b.Credential(t.Context(), call, Rejection{}); !errors.Is(err, cache.ErrAbandoned) {
		t.Errorf("err = %v", err)
	}
}

type staleSecret struct{ clusterOf }

func (staleSecret) Issue(context.Context, *caller.Caller, sources.Login) (kube.Credential, error) {
	return kube.Credential{Token: "old", Stored: true, Expires: time.Now().Add(-time.Hour)}, nil
}

func TestAnExpiredStoredSecretCostsNoLogin(t *testing.T) {
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{})
	s.gives(t, b, "a/1/east", "east", "SECRET=a")
	if _, err := b.Credential(t.Context(), callFor(t, b, staleSecret{clusterOf{s, "stale"}}), Rejection{}); !fault.Is(err, fault.LoginRequired) {
		t.Errorf("err = %v", err)
	}
	s.gives(t, b, "a/1/west", "west", "SECRET=a")
}

func TestACredentialThatExpiresDuringATestIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := &issuer{life: 10 * time.Second}, newBroker(t, Options{})
		call, rejection := callFor(t, b, clusterOf{s, "east"}), Rejection{ClientProcess: ClientProcess{PID: 1}}
		first, err := b.Credential(t.Context(), call, rejection)
		if err != nil {
			t.Fatal(err)
		}
		finish, _ := b.healer.beginTest(call.issue.key.Name, true, time.Now())
		defer finish(unanswered)
		s.refuse = func(string) error { return fault.New(fault.Unavailable, "down", "") }
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		if second, err := b.Credential(ctx, call, rejection); err == nil {
			t.Errorf("it ended at %s, and was served as good until %s", first.Expires, second.Expires)
		}
	})
}

func TestOnlyAStandInReportsALaterExpiry(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	if got := reportedExpiry(cache.Item[result]{Expires: now}, time.Minute, now); !got.Equal(now) {
		t.Errorf("reported %s past its end", got.Sub(now))
	}
}

func TestTheShortestRefreshLeavesSomeLife(t *testing.T) {
	now := time.Unix(1_800_000_000, 999_999_999)
	item, err := credentialItem(kube.Credential{}, sources.Login{}, time.Second, now)
	if left := item.Expires.Sub(now); err != nil || left < 100*time.Millisecond {
		t.Errorf("%s left, %v", left, err)
	}
}

// chained logs in to one service in order to log in to the next.
type chained struct{ clusterOf }

func (s chained) Identify(c *caller.Caller) (sources.Identity, error) {
	identity, err := s.clusterOf.Identify(c)
	identity.Logins = append(identity.Logins, sources.Inputs{Offline: true})
	return identity, err
}

func (chained) Revoke(context.Context, *caller.Caller, sources.Login, []string) error { return nil }

func TestOnlyTheSourcesOwnLoginIsKeptForRevoking(t *testing.T) {
	b := newBroker(t, Options{Revoking: true})
	if _, err := b.Credential(t.Context(), callFor(t, b, chained{clusterOf{&issuer{life: time.Hour}, "east"}}), Rejection{}); err != nil {
		t.Fatal(err)
	}
	if accounts := b.ledger.accounts; len(accounts) != 1 || accounts[`"a/2"`] == nil {
		t.Errorf("%d logins would be revoked, want the second alone", len(accounts))
	}
}
