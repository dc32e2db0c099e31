package sys

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

func succeed[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func listenAt(t *testing.T, path string) *Listener {
	t.Helper()
	t.Setenv(ipc.DirVariable, t.TempDir())
	l := succeed(Listen(path, succeed(ipc.Claim(path, 0o600))(t)))(t)
	t.Cleanup(l.Remove)
	t.Cleanup(l.Stop)
	return l
}

func TestAPipeCarriesTheLargestFrameAndOutlastsItsServer(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "agent.sock"), ipc.PipePrefix + rand.Text()} {
		l, frame := listenAt(t, path), bytes.Repeat([]byte("k"), ipc.MaxBody)
		client := succeed(ipc.Dial(path, time.Now().Add(time.Minute)))(t)
		defer client.Close()
		server := succeed(l.Accept())(t)
		for side, peer := range map[string]ipc.Peer{"client": succeed(PeerOf(server))(t), "server": succeed(client.Peer())(t)} {
			if peer.UID != ipc.Self().UID || peer.PID != os.Getpid() {
				t.Errorf("the %s is %+v", side, peer)
			}
		}
		go func() {
			defer server.Close()
			if _, err := io.CopyN(io.Discard, server, int64(len(frame))); err == nil {
				_, _ = server.WriteString("all")
			}
		}()
		if err := client.Send(frame); err != nil {
			t.Fatal(err)
		}
		if reply := succeed(io.ReadAll(client))(t); string(reply) != "all" {
			t.Errorf("the reply is %q", reply)
		}
	}
}

func TestWaitsOnAPipeEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.sock")
	l := listenAt(t, path)
	client := succeed(ipc.Dial(path, time.Now().Add(time.Minute)))(t)
	defer client.Close()
	defer succeed(l.Accept())(t).Close()
	client.Deadline = time.Now().Add(10 * time.Millisecond)
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline: %v", err)
	}
	time.AfterFunc(10*time.Millisecond, l.Stop)
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("accepting after a stop: %v", err)
	}
}

func TestAPipeAdmitsItsUserAlone(t *testing.T) {
	l := listenAt(t, filepath.Join(t.TempDir(), "agent.sock"))
	rights := succeed(windows.GetSecurityInfo(l.waiting, windows.SE_KERNEL_OBJECT, windows.DACL_SECURITY_INFORMATION))(t)
	user := succeed(windows.GetCurrentProcessToken().GetTokenUser())(t).User.Sid
	list, _, err := rights.DACL()
	var entry *windows.ACCESS_ALLOWED_ACE
	if err != nil || list.AceCount != 1 || windows.GetAce(list, 0, &entry) != nil || !user.Equals((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
		t.Errorf("its rights are %s: %v", rights, err)
	}
}

func TestNothingIsSentToAPipeOfAnotherOwner(t *testing.T) {
	for _, managed := range []bool{false, true} {
		name := ipc.PipePrefix + rand.Text()
		rights := &windows.SecurityAttributes{SecurityDescriptor: succeed(windows.SecurityDescriptorFromString("O:BAD:(A;;FA;;;WD)"))(t)}
		rights.Length = uint32(unsafe.Sizeof(*rights))
		handle, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name), windows.PIPE_ACCESS_DUPLEX, 0, 1, pipeBuffer, pipeBuffer, 0, rights)
		if errors.Is(err, windows.ERROR_INVALID_OWNER) {
			t.Skip("it takes an administrator to give a pipe another owner")
		}
		pipe := os.NewFile(uintptr(succeed(handle, err)(t)), name)
		defer pipe.Close()
		_, err = plugin.Daemon{Socket: name, Managed: managed, Timeout: time.Minute}.Call(plugin.NewRequest(ipc.OpGet, []string{"get", "prod"}))
		if !fault.Is(err, fault.NoDaemon) || !strings.Contains(err.Error(), "another user listens") {
			t.Errorf("got %v", err)
		}
		if received, _ := io.ReadAll(pipe); len(received) > 0 {
			t.Errorf("its server got %d bytes", len(received))
		}
	}
}
