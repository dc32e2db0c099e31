//go:build unix

package bench

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// familyMiB adds up the resident memory of a process and its children.
func familyMiB(pid int) float64 {
	table, _ := exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=").Output()
	total := 0
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); slices.Contains(fields[:2], strconv.Itoa(pid)) {
			kib, _ := strconv.Atoi(fields[2])
			total += kib
		}
	}
	return float64(total) / 1024
}

// peakMiB samples that until stop is called.
func peakMiB(pid int) (stop func() float64) {
	done, peak := make(chan struct{}), make(chan float64)
	go func() {
		for most := 0.0; ; {
			most = max(most, familyMiB(pid))
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() float64 {
		close(done)
		return <-peak
	}
}

func BenchmarkFleet(b *testing.B) {
	vault := testbed.StartVault(b, testbed.VaultOptions{})
	for i := range 1000 {
		vault.PutKV(b, strconv.Itoa(i), testbed.Fields{"token": "k8s-aws-v1.stored"}) // as ask expects
	}
	front := vault.NewFront(b)
	front.Intercept(fakecloud.Interception(func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(4 * time.Second)
		return false
	}).Under("secret/data/"))
	title("Distinct cold targets at once, on a Vault that takes 4 s to read each")
	for _, size := range []struct {
		targets      int
		seconds, mib float64
	}{{100, 8, 96}, {1000, 24, 160}} {
		u := newUser(b).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.RootToken)
		u.MustRun("kube-cred", "daemon", "start")
		stop, began := peakMiB(u.Daemon().PID), time.Now()
		var callers sync.WaitGroup
		for i := range size.targets {
			callers.Go(func() {
				req := ipc.Request{Op: ipc.OpGet, Args: []string{"vault-kv", "--path", "secret/" + strconv.Itoa(i)}, Env: u.Environ(), Dir: u.Dir, Timeout: time.Minute}
				if err := ask(socketOf(u), req.Encode()); err != nil {
					b.Error(err)
				}
			})
		}
		callers.Wait()
		took, peak := time.Since(began).Seconds(), stop()
		row(fmt.Sprint(size.targets, " targets, until all are answered"), fmt.Sprintf("%.1f s", took), atMost(took, size.seconds, " s"))
		row("  the daemon and its children, at their peak", fmt.Sprintf("%.0f MiB", peak), atMost(peak, size.mib, " MiB"))
		u.MustRun("kube-cred", "daemon", "stop")
	}
}
