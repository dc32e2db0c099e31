//go:build unix

package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const sidecarUID, jobUID = 61003, 61001

type sidecar struct {
	owner, job *testbed.User
	pid        int
}

// startSidecar returns one that has served a job. No target allows this process's uid.
func startSidecar(b *testing.B) sidecar {
	b.Helper()
	owner, volume := testbed.NewUserWithUID(b, sidecarUID), testbed.SharedDir(b)
	owner.Own(volume)
	socket := "KUBE_CRED_SOCKET=" + volume + "/agent.sock"
	s := sidecar{owner: owner.With(socket), job: testbed.NewUserWithUID(b, jobUID).With(socket)}
	owner.WriteFile("a.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "example"}))
	owner.WriteFile("targets.yaml", fmt.Sprintf("targets:\n  a: {source: file, path: a.yaml, allow-uids: %d}\n", jobUID))
	s.pid = s.owner.Start("kube-credd", "--sidecar", "--config", "targets.yaml", "--audit-log", "audit.log").PID
	s.job.Credential("get", "a")
	return s
}

// highWaterMiB is the most that the process has ever had resident.
func highWaterMiB(b *testing.B, pid int) float64 {
	b.Helper()
	_, rest, _ := strings.Cut(testbed.ReadFile(b, "/proc/"+strconv.Itoa(pid)+"/status"), "VmHWM:")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	check(b, err)
	return kib / 1024
}

func peakRow(b *testing.B, name string, pid int, rest string) {
	b.Helper()
	peak := highWaterMiB(b, pid)
	row(name, fmt.Sprintf("%.1f MiB", peak), atMost(peak, 64, " MiB"), rest)
}

// flood keeps 3,000 connections open, each sending what is given and no more,
// and opens again every one that is closed. It returns how many it opened.
func flood(ctx context.Context, socket string, sent []byte) int64 {
	var opened atomic.Int64
	var all sync.WaitGroup
	for range 3000 {
		all.Go(func() {
			for ctx.Err() == nil {
				conn, err := net.Dial("unix", socket)
				if err != nil { // the kernel's queue is full
					time.Sleep(10 * time.Millisecond)
					continue
				}
				opened.Add(1)
				end, _ := ctx.Deadline()
				_ = conn.SetDeadline(end)
				_, _ = conn.Write(sent)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		})
	}
	all.Wait()
	return opened.Load()
}

func BenchmarkSidecarMemory(b *testing.B) {
	title("A sidecar's peak memory")
	peakRow(b, "after one call", startSidecar(b).pid, "")
	unfinished := append(binary.BigEndian.AppendUint32([]byte{'K', 'C', ipc.Version, 0}, 256<<10), make([]byte, 100<<10)...)
	for _, kind := range []struct {
		name string
		sent []byte
	}{{"3,000 silent connections, for 5 s", nil}, {"3,000 that stop after 100 KiB, for 5 s", unfinished}} {
		s := startSidecar(b)
		ctx, stop := context.WithTimeout(b.Context(), 5*time.Second)
		opened := make(chan int64)
		go func() { opened <- flood(ctx, s.job.Getenv("KUBE_CRED_SOCKET"), kind.sent) }()
		var calls, failed int
		var slowest time.Duration
		for ; ctx.Err() == nil; calls++ {
			began := time.Now()
			if s.job.Run("kube-cred", "get", "a").Code != 0 {
				failed++
			}
			slowest = max(slowest, time.Since(began))
		}
		stop()
		peakRow(b, kind.name, s.pid, fmt.Sprintf("%d opened", <-opened))
		row("  another uid's calls that failed", fmt.Sprintf("%d of %d", failed, calls), atMost(float64(failed), 0, ""), "slowest "+ms(slowest))
	}
	for _, kind := range []struct{ name, text string }{
		{"an edit to two million list items", "x-a: [" + strings.Repeat("1,", 2_000_000) + "]\n"},
		{"an edit to 99,000, which is parsed", "x-a: [" + strings.Repeat("1,", 99_000) + "]\n"},
	} {
		s := startSidecar(b)
		s.owner.WriteFile("targets.yaml", kind.text)
		began := time.Now()
		s.job.Credential("get", "a")
		took := time.Since(began)
		if !strings.Contains(s.owner.MustRun("kube-cred", "status"), "config is refused") {
			b.Error("the edit is not refused")
		}
		peakRow(b, kind.name, s.pid, "the next call took "+ms(took))
	}
}
