//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// childrenOf lists the live processes that one has started.
func childrenOf(pid int) []string {
	table, _ := exec.Command("ps", "-A", "-o", "ppid=,pid=,stat=").Output()
	var children []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[0] == strconv.Itoa(pid) && !strings.Contains(fields[2], "Z") {
			children = append(children, fields[1])
		}
	}
	return children
}

func TestFetchesShareAWorker(t *testing.T) {
	t.Parallel()
	const targets = 30
	vault, reader := sharedVault(t)
	slow, token := vault.NewFront(t), vault.Token(t, reader)
	var waiting atomic.Int64
	slow.Intercept(fakecloud.Interception(func(_ http.ResponseWriter, r *http.Request) bool {
		waiting.Add(1)
		defer waiting.Add(-1)
		<-r.Context().Done()
		return true
	}).Under("secret/data/"))
	u := testbed.NewUser(t).With("VAULT_ADDR="+slow.Addr, "VAULT_TOKEN="+token)
	u.MustRun("kube-cred", "daemon", "start") // which on a busy machine could use up the callers' time
	var callers sync.WaitGroup
	for i := range targets { // each in a process and directory of its own, as under Terragrunt
		unit := inDirectory(u, fmt.Sprint("unit", i), map[string]string{"main.tf": ""}).With("KUBE_CRED_TIMEOUT=3s", fmt.Sprint("UNIT=", i))
		callers.Go(func() { unit.Run("kube-cred", vaultKV(fmt.Sprint("slow", i))...) })
	}
	callers.Wait()
	testbed.Eventually(t, "every fetch to reach Vault", func() bool { return waiting.Load() == targets })
	vaultWantCount(t, "worker processes", len(childrenOf(u.Daemon().PID)), 1)
	vaultReads(t, u.With("VAULT_ADDR="+vault.Addr), "a")

	began := time.Now()
	u.MustRun("kube-cred", "forget", "--all")
	testbed.Eventually(t, "the worker to end", func() bool { return waiting.Load() == 0 && len(childrenOf(u.Daemon().PID)) == 0 })
	if time.Since(began) > 20*time.Second {
		t.Error("the fetches ran to their own timeout")
	}
}
