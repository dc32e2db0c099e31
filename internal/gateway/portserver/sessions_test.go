package portserver

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

func TestTheGatewayEndsAfterItsLastClient(t *testing.T) {
	const over = tokenLife + tokenGrace + time.Second
	synctest.Test(t, func(t *testing.T) {
		var all sessions
		started := time.Now()
		open := func(s *session) error {
			s.gateway = gateway.New(gateway.Options{})
			return nil
		}
		script, _ := all.get(&ipc.Request{Args: []string{"script"}}, open)
		_, leave := all.enter(script.id)
		if time.Sleep(over); all.sweep(started) {
			t.Fatal("it ends under an open watch")
		}
		provider, _ := all.get(&ipc.Request{ExecInfo: "{}", Parent: os.Getpid()}, open)
		leave()
		if time.Sleep(over); all.sweep(started) || !slices.Equal(all.open(), []*session{provider}) {
			t.Fatalf("%d sessions are left, want that of the provider that still runs", len(all.open()))
		}
		provider.client = math.MaxInt32 // no process has it
		if !all.sweep(started) {
			t.Error("it goes on with no client")
		}
		if _, err := all.get(&ipc.Request{}, open); !errors.Is(err, errEnding) {
			t.Errorf("a late caller gets %v", err)
		}
	})
}

func TestATokenLastsThroughItsGraceAndOnlyWithItsKey(t *testing.T) {
	ours, expires := tokens{key: []byte("ours")}, time.Now()
	token := ours.issue(7, expires)
	if id, valid := ours.session(token, expires.Add(tokenGrace-time.Second)); id != 7 || !valid {
		t.Errorf("within the grace: session %d, valid %v", id, valid)
	}
	if _, valid := ours.session(token, expires.Add(tokenGrace)); valid {
		t.Error("it is valid after the grace")
	}
	if _, valid := (tokens{key: []byte("theirs")}).session(token, expires); valid {
		t.Error("another process takes it")
	}
}

func TestAFullGatewayMakesRoomAndSparesARunningProvider(t *testing.T) {
	var all sessions
	open := func(s *session) error {
		s.gateway = gateway.New(gateway.Options{})
		return nil
	}
	provider, _ := all.get(&ipc.Request{ExecInfo: "{}", Parent: os.Getpid()}, open)
	for parent := range maxSessions + 10 {
		if _, err := all.get(&ipc.Request{Parent: parent}, open); err != nil {
			t.Fatalf("call %d: %v", parent, err)
		}
	}
	if held := all.open(); len(held) != maxSessions || !slices.Contains(held, provider) {
		t.Errorf("%d sessions are left, want %d with the provider's", len(held), maxSessions)
	}
}
