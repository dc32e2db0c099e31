package server

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// crashing panics on any request that has arguments.
type crashing struct{}

func (crashing) Handle(_ context.Context, _ ipc.Peer, req *ipc.Request, _ Requester) *ipc.Response {
	if len(req.Args) > 0 {
		panic(req.Args[0])
	}
	return &ipc.Response{Output: "served"}
}

func (crashing) TurnedAway(ipc.Peer, *fault.Error) {}
func (crashing) MustStay() *Reason                 { return nil }

func TestAPanicFailsOneCallAndQuotesNothing(t *testing.T) {
	s, err := Listen(t.Context(), Options{Path: testbed.SharedDir(t) + "/s.sock", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(t.Context(), crashing{})
	defer s.Wait()
	defer s.Release()
	daemon := plugin.Daemon{Socket: s.Path, Managed: true, Timeout: time.Minute}
	if _, err := daemon.Call(ipc.Request{Args: []string{"a-secret"}}); err == nil || err.Error() != "the request crashed with a string" {
		t.Errorf("got %v", err)
	}
	if output, err := daemon.Call(ipc.Request{}); output != "served" {
		t.Errorf("the next call: %v", err)
	}
}
