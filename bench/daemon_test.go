//go:build unix

package bench

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func requestFrame(u *testbed.User, cluster string) []byte {
	req := ipc.Request{Op: ipc.OpGet, Args: eksArgs(cluster), Env: u.Environ(), Dir: u.Dir, ExecInfo: u.Getenv("KUBERNETES_EXEC_INFO"), Parent: os.Getpid(), Timeout: 30 * time.Second}
	return req.Encode()
}

// ask does what the plugin does, on a connection of its own.
func ask(socket string, frame []byte) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Write(frame); err != nil {
		return err
	}
	for frames := (ipc.Reader{From: conn, Limit: ipc.MaxBody}); ; {
		body, err := frames.ReadFrame()
		if err != nil {
			return err
		}
		switch reply, err := ipc.DecodeResponse(body); {
		case err != nil:
			return err
		case reply.Kind == ipc.Waiting:
		case !strings.Contains(reply.Output, "k8s-aws-v1."):
			return errors.New("the answer holds no token")
		default:
			return nil
		}
	}
}

// fill caches a token for each of n clusters, and returns how long that took.
func fill(b *testing.B, u *testbed.User, n int) time.Duration {
	b.Helper()
	began := time.Now()
	for i := range n {
		check(b, ask(socketOf(u), requestFrame(u, "cluster-"+strconv.Itoa(i))))
	}
	return time.Since(began)
}

type load struct {
	perSecond float64
	p99       time.Duration
	errors    int64
	// cpu is what each side spent on one answer.
	cpu string
}

// hammer has each caller ask again as soon as it is answered, for five seconds.
func hammer(b *testing.B, u *testbed.User, pid, callers int) load {
	b.Helper()
	daemonBefore, callersBefore := cpuTime(b, pid), cpuTime(b, os.Getpid())
	const duration = 5 * time.Second
	frame, end := requestFrame(u, "demo"), time.Now().Add(duration)
	latencies := make([][]time.Duration, callers)
	var failures atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for began := time.Now(); began.Before(end); began = time.Now() {
				if ask(socketOf(u), frame) != nil {
					failures.Add(1)
				}
				latencies[i] = append(latencies[i], time.Since(began))
			}
		})
	}
	running.Wait()
	all := slices.Concat(latencies...)
	answers := time.Duration(len(all))
	cpu := fmt.Sprintf("daemon %s, callers %s", (cpuTime(b, pid)-daemonBefore)/answers, (cpuTime(b, os.Getpid())-callersBefore)/answers)
	return load{float64(len(all)) / duration.Seconds(), percentile(all, 99), failures.Load(), cpu}
}

// burst returns the median time until each of the callers has had one answer.
func burst(b *testing.B, u *testbed.User, callers int) time.Duration {
	b.Helper()
	frame := requestFrame(u, "demo")
	var rounds []time.Duration
	for range 41 {
		var running sync.WaitGroup
		began := time.Now()
		for range callers {
			running.Go(func() {
				if err := ask(socketOf(u), frame); err != nil {
					b.Error(err)
				}
			})
		}
		running.Wait()
		rounds = append(rounds, time.Since(began))
	}
	return percentile(rounds, 50)
}

// startDaemon returns the pid of a new daemon that has served one token.
func startDaemon(b *testing.B) (*testbed.User, int) {
	b.Helper()
	u := newUser(b)
	u.Credential(eksArgs("demo")...)
	return u, u.Daemon().PID
}

func residentMB(b *testing.B, pid int) float64 {
	b.Helper()
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	check(b, err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	check(b, err)
	return kib * 1024 / 1e6
}

func mb(size float64) string { return fmt.Sprintf("%.1f MB", size) }

func BenchmarkSocket(b *testing.B) {
	u, pid := startDaemon(b)
	few, fewMB := hammer(b, u, pid, 64), residentMB(b, pid)
	many, manyMB := hammer(b, u, pid, 640), residentMB(b, pid)
	smallBurst, largeBurst := burst(b, u, 64), burst(b, u, 640)
	title("The socket, with a new connection for each call")
	row("64 callers: answers a second", fmt.Sprintf("%.0f", few.perSecond), atLeast(few.perSecond, 10_000, ""))
	row("64 callers: p99", ms(few.p99), atMost(few.p99.Seconds()*1000, 20, " ms"))
	row("64 and 640 callers: errors", fmt.Sprint(few.errors+many.errors), atMost(float64(few.errors+many.errors), 0, ""))
	row("640 callers: answers a second", fmt.Sprintf("%.0f", many.perSecond))
	row("64 callers: CPU for each answer", "", few.cpu)
	row("640 callers: CPU for each answer", "", many.cpu)
	row("one call each from 64 callers at once", ms(smallBurst), each(smallBurst, 64))
	row("one call each from 640 callers at once", ms(largeBurst), each(largeBurst, 640))
	row("64 callers: resident", mb(fewMB))
	row("640 callers: resident", mb(manyMB))
}

func BenchmarkEntries(b *testing.B) {
	const rounds = 5
	var fillTimes [2][]time.Duration
	var resident [2]float64
	for range rounds {
		for i, entries := range []int{100, 1000} {
			u, pid := startDaemon(b)
			fillTimes[i] = append(fillTimes[i], fill(b, u, entries))
			resident[i] = max(resident[i], residentMB(b, pid))
			u.MustRun("kube-cred", "daemon", "stop")
		}
	}
	few, many := percentile(fillTimes[0], 50), percentile(fillTimes[1], 50)
	title("Entries")
	row("issuing and storing 100", ms(few), each(few, 100))
	row("issuing and storing 1,000", ms(many), each(many, 1000))
	row("resident with 100", mb(resident[0]))
	row("resident with 1,000", mb(resident[1]), atMost(resident[1], 50, " MB"))
}

func BenchmarkIdle(b *testing.B) {
	const watched = 65 * time.Second // with one round of housekeeping
	_, pid := startDaemon(b)
	time.Sleep(time.Second)
	before := cpuTime(b, pid)
	time.Sleep(watched)
	used, resident := cpuTime(b, pid)-before, residentMB(b, pid)
	title("An idle daemon")
	row("resident", mb(resident))
	row("CPU time in "+watched.String(), ms(used))
}

// cpuTime reads the scheduler's own count, which has nanoseconds.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	b.Helper()
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/schedstat")
	if len(threads) == 0 {
		b.Skip("this system has no /proc/PID/schedstat")
	}
	for _, thread := range threads {
		nanoseconds, err := strconv.ParseInt(strings.Fields(testbed.ReadFile(b, thread))[0], 10, 64)
		check(b, err)
		total += time.Duration(nanoseconds)
	}
	return total
}
