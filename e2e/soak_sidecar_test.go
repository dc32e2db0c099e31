//go:build unix && soak

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const (
	soakFirstUID  = 62000
	soakJobs      = 5
	soakGreedyUID = soakFirstUID + soakJobs
)

const soakTargets = `  shared: {<<: &login {auth: approle, role-id: soak, secret-id-file: secret-id, allow-uids: 62000-62005}, source: vault-oidc, role: soak, forget-limit: 0}
  stored: {<<: *login, source: vault-kv, path: secret/a, refresh: 5s, forget-limit: 0}
  private: {<<: *login, source: vault-kv, path: secret/b, refresh: 5s, allow-uids: 62000}
  own: {<<: *login, source: vault-pki, role: operators, common-name: "ci:deployer", ttl: 20s, per-uid: true}
`

// TestSoakSidecar has jobs under several uids, one of them greedy, while Vault
// comes and goes. Its one login cannot be made again.
func TestSoakSidecar(t *testing.T) {
	duration := soakDuration(t)
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	vaultPKI(t, vault)
	vault.EnableAuth(t, "approle", "approle")
	vault.Write(t, "identity/oidc/role/soak", testbed.Fields{"key": "default", "client_id": "soak", "ttl": "10s"})
	front := vault.NewFront(t)
	w := daemonWorld{testbed.NewUserWithUID(t, sidecarUID).With("VAULT_ADDR=" + front.Addr), front}
	w.WriteFile("secret-id", daemonSingleUseSecretID(t, vault, "soak"))
	vault.Write(t, "auth/approle/role/soak", testbed.Fields{"token_ttl": "1m", "token_policies": []string{reader, vault.Policy(t, "read", "identity/oidc/token/*"), vault.Policy(t, "update", "pki/issue/*")}})
	s := startSidecar(t, w, soakTargets, "--prefetch", "--metrics-address", "127.0.0.1:0", "--audit-log", "audit.log", "--audit-required")
	address, idle := metricsAddress(t, s.process), s.Daemon().Goroutines
	entity := fmt.Sprint(vault.Write(t, "identity/lookup/entity", testbed.Fields{"alias_name": "soak", "alias_mount_accessor": vault.Read(t, "sys/auth/approle").Data["accessor"]}).Data["id"])

	running, stop := context.WithTimeout(t.Context(), duration)
	defer stop()
	tally := &soakTally{upSince: time.Now(), holders: map[string]int{}}
	var everyone sync.WaitGroup
	for uid := soakFirstUID; uid < soakGreedyUID; uid++ {
		job := s.user(t, uid)
		lines := []*soakLine{
			{user: job, args: []string{"get", "shared"}, owner: entity + " soak"},
			{user: job, args: []string{"get", "stored"}, owner: "token-a", stored: true},
			{user: job, args: []string{"get", "own"}, owner: "ci:deployer"},
		}
		if uid == soakFirstUID {
			lines = append(lines, &soakLine{user: job, args: []string{"get", "private"}, owner: "token-b", stored: true})
		}
		for _, line := range lines {
			everyone.Go(func() {
				for soakPause(running, 0, 400*time.Millisecond) {
					tally.call(t, line)
				}
			})
		}
	}
	var rounds, outages, halfwayKiB int
	greedy := &soakLine{user: s.user(t, soakGreedyUID), args: []string{"get", "own"}, owner: "ci:deployer", forgets: true}
	everyone.Go(func() {
		for ; soakPause(running, 0, 50*time.Millisecond); rounds++ {
			greedy.user.Run("kube-cred", "forget", "--all")
			tally.call(t, greedy)
			if result := greedy.user.Run("kube-cred", "get", "private"); result.Code != 5 {
				t.Errorf("asking for another uid's target gave exit %d", result.Code)
			}
		}
	})
	everyone.Go(func() { soakSilentConnections(running, s.socket) })
	everyone.Go(func() {
		troubles := soakTroubles()
		for ; soakPause(running, 3*time.Second, 15*time.Second); outages++ {
			trouble := troubles[outages%len(troubles)]
			tally.setVault(front, trouble.health, trouble.answer)
			soakPause(running, time.Second, 12*time.Second)
			if status := httpStatus(address, "/healthz"); status != http.StatusOK || metric(address, "config_accepted") != 1 {
				t.Errorf("in an outage, /healthz gives %d or there are no metrics", status)
			}
			tally.setVault(front, testbed.Up, nil)
		}
	})
	everyone.Go(func() {
		soakPause(running, duration/2, duration/2+1)
		halfwayKiB = soakResidentKiB(s.User)
	})
	everyone.Wait()

	endKiB := soakResidentKiB(s.User)
	s.MustRun("kube-cred", "daemon", "wait")
	s.MustRun("kube-cred", "get", "own") // for which the login must still work
	testbed.Eventually(t, "the goroutines to end", func() bool { return s.Daemon().Goroutines <= idle+2 })
	taken, logins := 0, front.Count("auth/approle/login")
	for _, uid := range tally.holders {
		if uid == soakGreedyUID {
			taken++
		}
	}
	t.Logf("%s: %d calls, %d outages, %d requests to Vault, %d of them logins and %d renewals", duration, tally.calls, outages, len(front.Requests()), logins, front.Count("auth/token/renew-self"))
	t.Logf("the greedy job: %d rounds of forget and get, %d certificates", rounds, taken)
	t.Logf("silent connections closed to make room: %.0f", metric(address, "connections_evicted_total"))
	t.Logf("resident: %d KiB halfway, %d KiB at the end", halfwayKiB, endKiB)
	tally.report(t)
	if handedOut := strings.Count(s.ReadFile("audit.log"), `"credential":`); handedOut != tally.calls-tally.failedInOutage+1 {
		t.Errorf("the audit log has %d credentials", handedOut)
	}
	if allowed := 11 + int(15*duration.Minutes()); taken > allowed { // ten forgets and five refreshes a minute
		t.Errorf("the greedy job took more than %d certificates", allowed)
	}
	if logins != 1 || front.Count("auth/token/renew-self") == 0 || outages < len(soakTroubles()) {
		t.Error("the login was lost, or the run was too short for a renewal and every kind of outage")
	}
	if endKiB > halfwayKiB+8<<10 || endKiB > 64<<10 {
		t.Error("the sidecar's memory is growing")
	}
}

type soakTrouble struct {
	health testbed.Health
	answer fakecloud.Interception
}

func soakTroubles() []soakTrouble {
	rateLimited := func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"errors":["rate limit quota exceeded"]}`)
		return true
	}
	return []soakTrouble{
		{answer: fakecloud.Page(http.StatusForbidden)}, {answer: rateLimited}, {health: testbed.Down},
		{answer: fakecloud.Page(http.StatusNotFound)}, {health: testbed.BadGateway}, {answer: fakecloud.Page(http.StatusOK)},
	}
}

// soakSilentConnections keeps more connections open than the sidecar has room
// for, under the test's own uid, which no target allows.
func soakSilentConnections(running context.Context, socket string) {
	for running.Err() == nil {
		var open []net.Conn
		for range 1500 {
			if conn, err := net.Dial("unix", socket); err == nil {
				open = append(open, conn)
			}
		}
		soakPause(running, 2*time.Second, 4*time.Second)
		for _, conn := range open {
			conn.Close()
		}
	}
}
