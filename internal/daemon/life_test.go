package daemon

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// running is a daemon in the test's own process.
type running struct {
	t      *testing.T
	socket string
	signal context.CancelFunc
	ended  chan error
}

func start(t *testing.T, s settings) running {
	t.Helper()
	s.socket = cmp.Or(s.socket, testbed.SharedDir(t)+"/agent.sock")
	ctx, signal := context.WithCancel(t.Context())
	r := running{t, s.socket, signal, make(chan error, 1)}
	go func() {
		defer close(r.ended)
		r.ended <- s.serve(ctx, io.Discard, slog.New(slog.DiscardHandler))
	}()
	t.Cleanup(func() {
		signal()
		<-r.ended
	})
	return r
}

// call waits for the socket, as a job does.
func (r running) call(op ipc.Op) {
	r.t.Helper()
	if _, err := (plugin.Daemon{Socket: r.socket, Managed: true, Timeout: time.Minute}).Call(ipc.Request{Op: op}); err != nil {
		r.t.Fatal(err)
	}
}

func (r running) wantsCleanEnd() {
	r.t.Helper()
	if err := <-r.ended; err != nil {
		r.t.Error(err)
	}
	if _, err := os.Lstat(r.socket); err == nil {
		r.t.Error("the socket is left behind")
	}
}

func TestADaemonEnds(t *testing.T) {
	t.Run("when it is asked to", func(t *testing.T) {
		r := start(t, settings{})
		r.call(api.OpStop)
		r.wantsCleanEnd()
	})
	t.Run("on a signal, whoever is connected", func(t *testing.T) {
		r := start(t, settings{})
		r.call(api.OpPing)
		silent, err := ipc.Dial(r.socket, time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		r.signal()
		r.wantsCleanEnd()
	})
	t.Run("when it is idle", func(t *testing.T) {
		start(t, settings{idleTimeout: 50 * time.Millisecond}).wantsCleanEnd()
	})
}

func TestASecondDaemonLeavesTheFirstAlone(t *testing.T) {
	first := start(t, settings{})
	first.call(api.OpPing)
	if err := <-start(t, settings{socket: first.socket}).ended; !fault.Is(err, fault.NoDaemon) {
		t.Errorf("the second ended with %v", err)
	}
	first.call(api.OpPing)
}
