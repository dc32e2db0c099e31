//go:build unix && soak

package e2e

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const (
	soakCallers = 50
	soakPeople  = 5
	// soakSettling is how long after an outage a fetch that met it may still be reported.
	soakSettling = 2 * time.Second
)

// soakLine is one person's use of one target. Several callers share it.
type soakLine struct {
	user *testbed.User
	args []string
	// owner is the token's subject and audience, or the stored token itself.
	owner  string
	stored bool
	// goodUntil is the latest expiry that any caller has been told.
	goodUntil time.Time
	// forgets says that the caller drops its own credential, so none counts as cached.
	forgets bool
}

type soakTally struct {
	mu sync.Mutex
	// upSince is zero while Vault is down.
	upSince time.Time
	// holders maps each certificate to the one uid that may have it.
	holders map[string]int

	calls, failedInOutage                            int
	expired, wrong, failedWhileCached, failedWhileUp int
}

func soakDuration(t *testing.T) time.Duration {
	t.Helper()
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("KUBE_CRED_SOAK"), "5m"))
	if err != nil {
		t.Fatalf("KUBE_CRED_SOAK: %v", err)
	}
	return duration
}

// TestSoak is the personal daemon's. Kills end at three fifths of the
// run, so that the last daemon has time to show a leak.
func TestSoak(t *testing.T) {
	duration := soakDuration(t)
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	front := vault.NewFront(t)
	user := testbed.NewUser(t).With("VAULT_ADDR=" + front.Addr)
	lines := soakLines(t, vault, user, reader)
	user.MustRun("kube-cred", "daemon", "start")
	idle := user.Daemon().Goroutines

	running, stop := context.WithTimeout(t.Context(), duration)
	defer stop()
	killing, stopKilling := context.WithTimeout(running, duration*3/5)
	defer stopKilling()
	tally := &soakTally{upSince: time.Now()}
	var outages, kills, halfwayKiB int
	var everyone sync.WaitGroup
	for i := range soakCallers {
		everyone.Go(func() {
			for soakPause(running, 0, 400*time.Millisecond) {
				tally.call(t, lines[i%len(lines)])
			}
		})
	}
	everyone.Go(func() {
		for ; soakPause(running, 3*time.Second, 15*time.Second); outages++ {
			tally.setVault(front, []testbed.Health{testbed.Down, testbed.BadGateway}[outages%2], nil)
			soakPause(running, time.Second, 12*time.Second)
			tally.setVault(front, testbed.Up, nil)
		}
	})
	everyone.Go(func() {
		for soakPause(killing, time.Second, 10*time.Second) {
			if pid := user.Daemon().PID; pid != 0 && syscall.Kill(pid, syscall.SIGKILL) == nil {
				kills++
			}
		}
		soakPause(running, duration/5, duration/5+1)
		halfwayKiB = soakResidentKiB(user)
	})
	everyone.Wait()

	testbed.Eventually(t, "the goroutines to end", func() bool { return user.Daemon().Goroutines <= idle+2 })
	endKiB := soakResidentKiB(user)
	t.Logf("%s: %d calls, %d outages, %d kills, %d requests to Vault", duration, tally.calls, outages, kills, len(front.Requests()))
	t.Logf("goroutines: %d when new, %d at the end", idle, user.Daemon().Goroutines)
	t.Logf("resident: %d KiB at four fifths, %d KiB at the end", halfwayKiB, endKiB)
	tally.report(t)
	if outages == 0 || kills == 0 {
		t.Error("the run was too short for an outage and a kill")
	}
	if endKiB > halfwayKiB+8<<10 {
		t.Error("the daemon's memory is growing")
	}
}

// soakLines gives everyone the same command lines, so only the identity tells them apart.
func soakLines(t *testing.T, vault *testbed.Vault, user *testbed.User, reader string) (lines []*soakLine) {
	t.Helper()
	issuer := vault.Policy(t, "read", "identity/oidc/token/*")
	for range soakPeople {
		token, entity := vault.PersonToken(t, issuer, reader)
		person := user.With("VAULT_TOKEN=" + token)
		for _, life := range []string{"10s", "20s"} {
			vault.Write(t, "identity/oidc/role/"+life, testbed.Fields{"key": "default", "client_id": life, "ttl": life})
			lines = append(lines, &soakLine{user: person, args: []string{"vault-oidc", "--role", life}, owner: entity + " " + life})
		}
		lines = append(lines, &soakLine{user: person, args: vaultKV("a", "--refresh", "5s"), owner: "token-a", stored: true})
	}
	return lines
}

// soakPause waits for a random time, and reports whether to go on.
func soakPause(ctx context.Context, least, most time.Duration) bool {
	select {
	case <-time.After(least + rand.N(most-least)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *soakTally) report(t *testing.T) {
	t.Helper()
	t.Logf("failed in an outage with nothing valid cached: %d", s.failedInOutage)
	for what, count := range map[string]int{
		"expired credentials served": s.expired, "wrong identities": s.wrong,
		"failures while a valid credential was cached": s.failedWhileCached, "failures while Vault was up": s.failedWhileUp,
	} {
		if t.Logf("%s: %d", what, count); count > 0 {
			t.Fail()
		}
	}
}

func (s *soakTally) setVault(front *testbed.Front, health testbed.Health, answer fakecloud.Interception) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upSince = (time.Time{}); health == testbed.Up && answer == nil {
		s.upSince = time.Now()
	}
	front.Set(health)
	front.Intercept(answer)
}

func (s *soakTally) call(t *testing.T, line *soakLine) {
	t.Helper()
	s.mu.Lock()
	goodUntil := line.goodUntil
	s.mu.Unlock()
	began := time.Now()
	result := line.user.Run("kube-cred", line.args...)
	ended := time.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	switch {
	case result.Code == 0:
		s.judge(line, result.Stdout, began, ended)
		return
	case ended.Before(goodUntil) || line.stored && !goodUntil.IsZero():
		s.failedWhileCached++
	case !s.upSince.IsZero() && began.Sub(s.upSince) > soakSettling:
		s.failedWhileUp++
	default:
		if s.failedInOutage++; result.Code == 6 {
			return
		}
		t.Fail()
	}
	t.Logf("%s: exit %d: %s", strings.Join(line.args, " "), result.Code, result.Stderr)
}

func (s *soakTally) judge(line *soakLine, output string, began, ended time.Time) {
	var document struct{ Status testbed.Credential }
	_ = json.Unmarshal([]byte(output), &document) // anything else is nobody's credential
	credential := document.Status
	owner, end := credential.Token, ended.Add(time.Hour)
	if parts := strings.Split(credential.Token, "."); len(parts) == 3 {
		var claims struct {
			Sub, Aud string
			Exp      int64
		}
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
		owner, end = claims.Sub+" "+claims.Aud, time.Unix(claims.Exp, 0)
	}
	if block, _ := pem.Decode([]byte(credential.Certificate)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil && cmp.Or(s.holders[credential.Certificate], line.user.UID) == line.user.UID {
			owner, end, s.holders[credential.Certificate] = leaf.Subject.CommonName, leaf.NotAfter, line.user.UID
		}
	}
	if owner != line.owner {
		s.wrong++
	}
	if !end.After(ended) || !credential.Expires.After(began) || credential.Expires.After(end) {
		s.expired++
	}
	if credential.Expires.After(line.goodUntil) && !line.forgets {
		line.goodUntil = credential.Expires
	}
}

func soakResidentKiB(user *testbed.User) int {
	size, _ := strconv.Atoi(strings.TrimSpace(user.Run("ps", "-o", "rss=", "-p", strconv.Itoa(user.Daemon().PID)).Stdout))
	return size
}
