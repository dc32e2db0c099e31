//go:build unix

package bench

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// Short batches in turn give both daemons the same noise, which long ones do not.
func BenchmarkDaemonAgainstAnotherBuild(b *testing.B) {
	const rounds, batch = 101, 256
	other := os.Getenv("KUBE_CRED_BENCH_OTHER")
	if other == "" {
		b.Skip("KUBE_CRED_BENCH_OTHER names no directory with another build's programs")
	}
	users := [2]*testbed.User{newUser(b), newUser(b)}
	users[0].Setenv("PATH", other+string(os.PathListSeparator)+users[0].Getenv("PATH"))
	var pids [2]int
	for i, u := range users {
		u.Credential(eksArgs("demo")...)
		pids[i] = u.Daemon().PID
	}
	title("The daemon's CPU time for a cached answer")
	for _, callers := range []int{1, 64} {
		var spent [2][]time.Duration
		for round := range 2 * rounds {
			i := (round + round/2) % 2
			frame, before := requestFrame(users[i], "demo"), cpuTime(b, pids[i])
			var running sync.WaitGroup
			for range callers {
				running.Go(func() {
					for range batch / callers {
						if err := ask(socketOf(users[i]), frame); err != nil {
							b.Error(err)
						}
					}
				})
			}
			running.Wait()
			spent[i] = append(spent[i], (cpuTime(b, pids[i])-before)/batch)
		}
		theirs, ours := percentile(spent[0], 50), percentile(spent[1], 50)
		row(fmt.Sprint(callers, " at a time, the other build"), theirs.String())
		row(fmt.Sprint(callers, " at a time, this one"), ours.String(), times(ratio(ours, theirs)))
	}
}
