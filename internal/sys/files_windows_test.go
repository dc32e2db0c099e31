package sys

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

func TestALockKeepsOutLockersAndNotReaders(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	open := func() *os.File {
		file := succeed(OpenOwn(path, os.O_RDWR|os.O_CREATE, 0o600))(t)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	first, second := open(), open()
	succeed(first.WriteString("text"))(t)
	if !TryLock(first) || TryLock(second) || string(succeed(ReadText(path, 10))(t)) != "text" {
		t.Error("the lock is not the first's alone, or hides the text")
	}
	if Unlock(first); !TryLock(second) {
		t.Error("the lock has not ended")
	}
}

func TestAStampTellsAFileFromItsLookalike(t *testing.T) {
	dir, then := t.TempDir(), time.Now().Add(-time.Hour)
	for _, name := range []string{"a", "b"} {
		succeed(0, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))(t)
		succeed(0, os.Chtimes(filepath.Join(dir, name), then, then))(t)
	}
	before := StampOf(filepath.Join(dir, "a"))
	if before == (Stamp{}) || StampOf(filepath.Join(dir, "A")) != before || StampOf(filepath.Join(dir, "absent")) != (Stamp{}) {
		t.Error("a stamp does not go with its file")
	}
	succeed(0, os.Rename(filepath.Join(dir, "b"), filepath.Join(dir, "a")))(t)
	if StampOf(filepath.Join(dir, "a")).Content() == before.Content() {
		t.Error("a file of the same size and time has the same stamp")
	}
}

func TestAFileThatIsHeldForAMomentIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	held := succeed(windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_WRITE, 0, nil, windows.CREATE_NEW, 0, 0))(t)
	if _, err := os.ReadFile(path); !IsHeldOpen(err) {
		t.Errorf("while it is held: %v", err)
	}
	time.AfterFunc(10*time.Millisecond, func() { _ = windows.CloseHandle(held) })
	succeed(ReadText(path, 10))(t)
}

func TestTheNetworksErrorsAreKnown(t *testing.T) {
	listener := succeed(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	if _, err := net.Listen("tcp", address); !IsPortTaken(err) {
		t.Errorf("a second listener: %v", err)
	}
	for range 2 {
		defer succeed(ReservePort(address))(t).Close()
	}
	_ = listener.Close()
	if _, err := net.Dial("tcp", address); !IsNobodyListening(err) {
		t.Errorf("no listener: %v", err)
	}
}
