package broker

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// issuer is a source in memory. Its secret is $SECRET, or else $SECRET_FILE's
// content, and its tokens spell out the secret, login and cluster behind them.
type issuer struct {
	loginLife, life time.Duration
	stored          bool
	// beforeLogin and refuse let a test act between steps.
	beforeLogin func()
	refuse      func(login string) error

	logins, issues atomic.Int64
}

type clusterOf struct {
	*issuer
	name string
}

func (clusterOf) Flags(*pflag.FlagSet) {}
func (clusterOf) Validate() error      { return nil }

func secretOf(c *caller.Caller) string {
	if path := c.Getenv("SECRET_FILE"); path != "" {
		data, _ := c.ReadFile(path)
		return string(data)
	}
	return c.Getenv("SECRET")
}

func (s clusterOf) Identify(c *caller.Caller) (sources.Identity, error) {
	identity := sources.Identity{Logins: []sources.Inputs{{Offline: true}}, Issue: sources.Inputs{Offline: true}}
	identity.Logins[0].Add("issuer")
	identity.Logins[0].AddSecret(secretOf(c))
	identity.Issue.Add(s.name)
	return identity, nil
}

func after(life time.Duration) (end time.Time) {
	if life > 0 {
		end = time.Now().Add(life)
	}
	return end
}

func (s clusterOf) Login(_ context.Context, c *caller.Caller, _ sources.LoginRequest) (sources.Login, error) {
	if s.beforeLogin != nil {
		s.beforeLogin()
	}
	return sources.Encode(sources.Login{Expires: after(s.loginLife)}, fmt.Sprint(secretOf(c), "/", s.logins.Add(1)))
}

func (s clusterOf) Issue(_ context.Context, _ *caller.Caller, login sources.Login) (kube.Credential, error) {
	name, err := sources.Decode[string](login)
	if s.issues.Add(1); err == nil && s.refuse != nil {
		err = s.refuse(name)
	}
	return kube.Credential{Token: name + "/" + s.name, Expires: after(s.life), Stored: s.stored}, err
}

func newBroker(t *testing.T, options Options) *Broker {
	t.Helper()
	options.Log = slog.New(slog.DiscardHandler)
	b := New(options)
	t.Cleanup(b.Close)
	return b
}

func (s *issuer) ask(t *testing.T, b *Broker, cluster string, environ ...string) (kube.Credential, error) {
	t.Helper()
	c := caller.New(environ, "/")
	plan, err := b.Plan(c.Fresh(), &target.Target{Name: cluster, Spec: target.Spec{Source: "file"}, Source: clusterOf{s, cluster}, Refresh: 5 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return b.Credential(t.Context(), Call{Plan: plan, Caller: c}, Rejection{})
}

func (s *issuer) gives(t *testing.T, b *Broker, token, cluster string, environ ...string) kube.Credential {
	t.Helper()
	credential, err := s.ask(t, b, cluster, environ...)
	if err != nil || credential.Token != token {
		t.Fatalf("got %q, %v; want %q", credential.Token, err, token)
	}
	return credential
}

func TestTargetsShareALoginAndIdentitiesShareNothing(t *testing.T) {
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{})
	s.gives(t, b, "a/1/east", "east", "SECRET=a")
	s.gives(t, b, "a/1/west", "west", "SECRET=a", "UNRELATED=1")
	s.gives(t, b, "b/2/east", "east", "SECRET=b")
	s.gives(t, b, "a/1/east", "east", "SECRET=a", "UNRELATED=2")
	if n := s.issues.Load(); n != 3 {
		t.Errorf("%d issues, want 3", n)
	}
}

func TestAFileThatChangesDuringAFetchPoisonsNoEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	set := func(secret string) {
		if err := os.WriteFile(path, []byte(secret), 0o600); err != nil {
			t.Error(err)
		}
	}
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{})
	set("a")
	s.beforeLogin = func() {
		s.beforeLogin = nil
		set("b")
	}
	s.gives(t, b, "b/2/east", "east", "SECRET_FILE="+path)
	set("a")
	s.gives(t, b, "a/3/east", "east", "SECRET_FILE="+path)

	set("c")
	s.beforeLogin = func() { set(fmt.Sprint("c", s.logins.Load())) }
	if _, err := s.ask(t, b, "east", "SECRET_FILE="+path); err == nil || !strings.Contains(err.Error(), "change with every fetch") {
		t.Errorf("a file that never settles: %v", err)
	}
}

func TestASidecarKeepsItsLoginWhenItsTokenRotates(t *testing.T) {
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{Sidecar: true})
	s.gives(t, b, "a/1/east", "east", "SECRET=a")
	s.gives(t, b, "a/1/west", "west", "SECRET=rotated")
}

func TestASidecarLogsInAgainWithAnotherSubjectsJWT(t *testing.T) {
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{Sidecar: true})
	jwt := func(claims string) string { return "h." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".s" }
	first, other := jwt(`{"sub":"a","jti":"1"}`), jwt(`{"sub":"b"}`)
	s.gives(t, b, first+"/1/east", "east", "SECRET="+first)
	s.gives(t, b, first+"/1/east", "east", "SECRET="+jwt(`{"sub":"a","jti":"2"}`))
	s.gives(t, b, other+"/2/east", "east", "SECRET="+other)
}

func TestARevokedLoginIsReplacedOnce(t *testing.T) {
	const clockTick = 20 * time.Millisecond // within one of Windows', a login counts as just made
	s, b := &issuer{life: time.Hour}, newBroker(t, Options{})
	s.gives(t, b, "secret-value/1/east", "east", "SECRET=secret-value")
	s.refuse = func(login string) error {
		if login == "secret-value/1" {
			return fault.New(fault.LoginRequired, "revoked", "")
		}
		return nil
	}
	time.Sleep(clockTick)
	s.gives(t, b, "secret-value/2/west", "west", "SECRET=secret-value")

	time.Sleep(clockTick)
	s.refuse = func(login string) error { return fault.New(fault.LoginRequired, "no such login "+login, "") }
	_, err := s.ask(t, b, "north", "SECRET=secret-value")
	if !fault.Is(err, fault.LoginRequired) || err.Error() != "no such login [redacted]/3" {
		t.Errorf("err = %v", err)
	}
}

func TestAStoredSecretLastsThroughAnHourOfOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := &issuer{stored: true}, newBroker(t, Options{})
		var down atomic.Bool
		s.refuse = func(string) error {
			if down.Load() {
				return fault.New(fault.Unavailable, "down", "")
			}
			return nil
		}
		s.gives(t, b, "a/1/east", "east", "SECRET=a")
		down.Store(true)
		for range 64 {
			time.Sleep(time.Minute)
			if left := time.Until(s.gives(t, b, "a/1/east", "east", "SECRET=a").Expires); left <= 0 || left > 5*time.Minute {
				t.Fatalf("it reports %s of life", left)
			}
		}
		time.Sleep(time.Minute)
		if _, err := s.ask(t, b, "east", "SECRET=a"); !fault.Is(err, fault.Unavailable) {
			t.Errorf("after the hour: %v", err)
		}
	})
}

func TestHonestExpiry(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	jwt := func(life time.Duration) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, now.Add(life).Unix())) + ".x"
	}
	for name, tc := range map[string]struct {
		credential       kube.Credential
		login            time.Duration
		expires, graceTo time.Duration
	}{
		"a minute off a long lease":      {credential: kube.Credential{Expires: now.Add(time.Hour)}, expires: 59 * time.Minute},
		"a tenth off a short one":        {credential: kube.Credential{Expires: now.Add(100 * time.Second)}, expires: 90 * time.Second},
		"the token ends before it":       {credential: kube.Credential{Token: jwt(20 * time.Minute), Expires: now.Add(time.Hour)}, expires: 19 * time.Minute},
		"the login ends before it":       {credential: kube.Credential{Expires: now.Add(time.Hour)}, login: 30 * time.Second, expires: 27 * time.Second},
		"no expiry of its own":           {login: time.Hour, expires: 5 * time.Minute},
		"stored":                         {credential: kube.Credential{Stored: true, Token: jwt(24 * time.Hour)}, expires: 5 * time.Minute, graceTo: 65 * time.Minute},
		"stored, ending within the hour": {credential: kube.Credential{Stored: true, Token: jwt(30 * time.Minute)}, expires: 5 * time.Minute, graceTo: 29 * time.Minute},
	} {
		var login sources.Login
		if tc.login > 0 {
			login.Expires = now.Add(tc.login)
		}
		item, err := credentialItem(tc.credential, login, 5*time.Minute, now)
		if grace := max(item.Grace.Sub(now), 0); err != nil || item.Expires.Sub(now) != tc.expires || grace != tc.graceTo {
			t.Errorf("%s: expires in %s with grace to %s, %v", name, item.Expires.Sub(now), grace, err)
		}
	}
	if _, err := credentialItem(kube.Credential{Stored: true, Token: jwt(-time.Second)}, sources.Login{}, time.Minute, now); !fault.Is(err, fault.LoginRequired) {
		t.Errorf("an expired token: %v", err)
	}
}

func TestAnAlwaysRejectedCredentialIsReplacedEverMoreRarely(t *testing.T) {
	for _, reported := range []bool{false, true} {
		var h healer
		start, replacements := time.Unix(1_800_000_000, 0), 0
		for second := range time.Duration(3600) {
			if finish, _ := h.beginTest([32]byte{}, reported, start.Add(second*time.Second)); finish != nil {
				replacements++
				finish(rejected)
			}
		}
		if replacements < 5 || replacements > 13 {
			t.Errorf("reported=%v: %d replacements in an hour", reported, replacements)
		}
	}
}

var update = flag.Bool("update", false, "write the cache fixture of a new format")

// The fixture's credential was issued under the test clock, and is for a made-up secret.
func TestAReleasedCacheFileStillOpens(t *testing.T) {
	const fixture = "testdata/cache-v1.db"
	path := filepath.Join(t.TempDir(), "cache.db")
	synctest.Test(t, func(t *testing.T) {
		s := &issuer{life: time.Hour}
		if *update {
			s.gives(t, newBroker(t, Options{CachePath: fixture}), "example/1/east", "east", "SECRET=example")
			return
		}
		released, err := os.ReadFile(fixture)
		if err != nil || os.WriteFile(path, released, 0o600) != nil {
			t.Fatal(err)
		}
		b := newBroker(t, Options{CachePath: path})
		s.gives(t, b, "example/1/east", "east", "SECRET=example")
		s.gives(t, b, "example/1/west", "west", "SECRET=example")
		if logins, issues := s.logins.Load(), s.issues.Load(); logins != 0 || issues != 1 {
			t.Errorf("%d logins and %d issues, want 0 and 1", logins, issues)
		}
	})
}

func TestAnIdentityWithoutASecretStaysOffTheDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	(&issuer{life: time.Hour}).gives(t, newBroker(t, Options{CachePath: path}), "/1/east", "east")
	if _, err := os.Stat(path); err == nil {
		t.Error("a cache file was written")
	}
}
