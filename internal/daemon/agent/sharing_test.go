package agent

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

func countingFetches(fetches *int) func(*Options) {
	return func(o *Options) {
		o.Broker.Observer = func(string, string) func(error) {
			*fetches++
			return func(error) {}
		}
	}
}

func TestAJobForgetsOnlySoOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		r := newRig(t, policy+"  kept: {source: file, path: team.yaml, refresh: 1m, allow-uids: 61003, forget-limit: 0}\n", countingFetches(&fetches))
		for range 30 {
			r.ask(bob, api.OpForget, "get team", "")
			r.serves(bob, "team")
		}
		if fetches != 10 {
			t.Errorf("30 rounds took %d fetches", fetches)
		}
		held, _ := r.Broker().Inventory()
		r.refuses(r.ask(bob, api.OpForget, "get team", ""), "try again in 6s")
		r.refuses(r.ask(bob, api.OpForget, "", `{"all":true}`), "limit of 10 a minute")
		r.refuses(r.ask(bob, api.OpForget, "", `{"id":"`+held[0].ID+`"}`), "limit of 10 a minute")
		r.refuses(r.ask(stranger, api.OpForget, "get kept", ""), "may not forget")
		r.Sweep()
		r.refuses(r.ask(bob, api.OpForget, "get team", ""), "limit")
		time.Sleep(7 * time.Second)
		for _, uid := range []int{bob, alice, os.Geteuid()} {
			if reply := r.ask(uid, api.OpForget, "get team", ""); reply.Err != nil {
				t.Errorf("uid %d: %v", uid, reply.Err)
			}
		}
	})
}

func TestAJobsLookupsOfTheEndpointAreBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		r := newRig(t, policy, countingFetches(&fetches))
		for range 30 {
			time.Sleep(time.Millisecond)
			if reply := r.ask(bob, api.OpEndpoint, "get team", ""); reply.Err != nil {
				t.Fatal(reply.Err)
			}
		}
		if fetches != 10 {
			t.Errorf("30 lookups took %d fetches", fetches)
		}
	})
}

func TestAGroupsMembersAreServed(t *testing.T) {
	r := newRig(t, "targets:\n  team: {source: file, path: team.yaml, allow-gids: [500]}\n")
	ask := func(gids ...uint32) *ipc.Response {
		return r.Handle(t.Context(), ipc.Peer{UID: 500, GIDs: gids}, &ipc.Request{Op: ipc.OpGet, Args: []string{"get", "team"}}, foreground{})
	}
	if r.refuses(ask(1, 2), "allow-gids"); ask(1, 500).Err != nil {
		t.Error("a member is refused")
	}
}

func TestAPerUIDTargetHasRoomForOnlySoManyUIDs(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "targets:\n  each: {source: vault-oidc, role: r, vault-addr: 'https://vault.example.com', allow-uids: 1000-9999, per-uid: true}\n")
		for uid := range maxUIDsPerTarget {
			if reply := r.ask(1000+uid, api.OpDescribe, "get each", ""); reply.Err != nil {
				t.Fatal(reply.Err)
			}
		}
		r.refuses(r.ask(9999, api.OpDescribe, "get each", ""), "limit of 512 uids")
		time.Sleep(2 * uidMemory)
		r.Sweep()
		if reply := r.ask(9999, api.OpDescribe, "get each", ""); reply.Err != nil {
			t.Errorf("once the others hold nothing: %v", reply.Err)
		}
	})
}
