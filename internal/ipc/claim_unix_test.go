//go:build unix

package ipc

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "ipc") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir + "/agent.sock"
}

func mustClaim(t *testing.T, path string) Claimed {
	t.Helper()
	claimed, err := Claim(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(claimed.Close)
	return claimed
}

func TestExactlyOneRacerReplacesADeadSocket(t *testing.T) {
	path := socketPath(t)
	mustClaim(t, path).Close()
	var winners atomic.Int32
	var racers sync.WaitGroup
	for range 50 {
		racers.Go(func() {
			claimed, err := Claim(path, 0o600)
			if err == nil {
				winners.Add(1)
				t.Cleanup(claimed.Close)
			} else if !errors.Is(err, ErrInUse) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 {
		t.Errorf("%d racers won", winners.Load())
	}
}

func TestClaimLeavesOthersAlone(t *testing.T) {
	t.Run("another program's live socket", func(t *testing.T) {
		path := socketPath(t)
		listener, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		if _, err := Claim(path, 0o600); !errors.Is(err, ErrInUse) {
			t.Errorf("err = %v", err)
		}
	})
	t.Run("a socket that refuses while its owner lives", func(t *testing.T) {
		path := socketPath(t)
		mustClaim(t, path).Listener.Close()
		if _, err := Claim(path, 0o600); !errors.Is(err, ErrInUse) {
			t.Errorf("err = %v", err)
		}
	})
	t.Run("a file", func(t *testing.T) {
		path := socketPath(t)
		if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Claim(path, 0o600)
		if kept, _ := os.ReadFile(path); !fault.Is(err, fault.NoDaemon) || string(kept) != "mine" {
			t.Errorf("err = %v, file = %q", err, kept)
		}
	})
}

func TestARemovedSocketIsClaimedDespiteItsOldOwner(t *testing.T) {
	path := socketPath(t)
	mustClaim(t, path)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	mustClaim(t, path)
}

func TestPeerAndDeadline(t *testing.T) {
	path := socketPath(t)
	mustClaim(t, path)
	conn, err := Dial(path, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if peer, err := conn.Peer(); err != nil || peer.UID != os.Geteuid() {
		t.Errorf("peer = %+v, %v", peer, err)
	}
	conn.Deadline = time.Now().Add(20 * time.Millisecond)
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("reading from a silent daemon: %v", err)
	}
}

func TestMakePrivateDir(t *testing.T) {
	dir := Dir(socketPath(t))
	if err := errors.Join(os.Chmod(dir, 0o777), os.Symlink(dir, dir+"/link"), MakePrivateDir(dir)); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(dir); info.Mode().Perm() != 0o700 {
		t.Errorf("mode = %v", info.Mode())
	}
	if err := MakePrivateDir(dir + "/link"); !fault.Is(err, fault.NoDaemon) {
		t.Errorf("a symbolic link: %v", err)
	}
}
