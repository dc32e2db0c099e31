package ipc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func newSocketPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "agent.sock")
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

func TestOneOfManyClaimsSucceeds(t *testing.T) {
	path := newSocketPath(t)
	var won atomic.Int32
	var racing sync.WaitGroup
	for range 20 {
		racing.Go(func() {
			if claimed, err := Claim(path, 0o600); err == nil {
				won.Add(1)
				t.Cleanup(claimed.Close)
			} else if !errors.Is(err, ErrInUse) {
				t.Error(err)
			}
		})
	}
	if racing.Wait(); won.Load() != 1 || !IsPrivate(path) {
		t.Errorf("%d claims succeeded, private: %t", won.Load(), IsPrivate(path))
	}
}

func TestWhatDialingFinds(t *testing.T) {
	path := newSocketPath(t)
	dial := func() error {
		_, err := Dial(path, time.Now().Add(20*time.Millisecond))
		return err
	}
	if err := dial(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no socket: %v", err)
	}
	claimed := mustClaim(t, path)
	if err := dial(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a server that is starting: %v", err)
	}
	if err := claimed.Publish(PipePrefix + "kube-cred-test-absent"); err != nil {
		t.Fatal(err)
	}
	if busy, _ := errors.AsType[Unaccepted](dial()); busy.Peer.PID != os.Getpid() {
		t.Errorf("a server that takes no connection is %+v", busy.Peer)
	}
	claimed.Close()
	if err := dial(); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a dead server, whose pipe's name anyone may have taken: %v", err)
	}
	mustClaim(t, path)
}

func TestAnotherFileIsNotTakenForASocket(t *testing.T) {
	path := newSocketPath(t)
	if err := os.WriteFile(path, []byte("notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Claim(path, 0o600)
	if kept, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "is not a socket") || string(kept) != "notes" {
		t.Errorf("got %v, and the file has %q", err, kept)
	}
}

func TestTheDirectoryOfASocket(t *testing.T) {
	for socket, want := range map[string]string{
		`C:\a b\c.sock`: `C:\a b`, `C:/a/c.sock`: `C:/a`, `C:\c.sock`: `C:\`, `\c.sock`: `\`, `c.sock`: ".",
		`\\.\pipe\mine`: OwnDir(), `//./PIPE/mine`: OwnDir(),
	} {
		if got := Dir(socket); got != want {
			t.Errorf("Dir(%s) = %s, want %s", socket, got, want)
		}
	}
}
