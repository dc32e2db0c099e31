package ipc

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func makeDirWith(t *testing.T, rights string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "dir")
	name, _ := syscall.UTF16PtrFromString(dir)
	if err := withRights(rights, func(attributes *syscall.SecurityAttributes) error { return syscall.CreateDirectory(name, attributes) }); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestADirectoryThatOthersCanReadIsClosed(t *testing.T) {
	dir := makeDirWith(t, privateRights(true)+"(A;OICI;FR;;;WD)")
	if IsPrivate(dir) {
		t.Error("everyone may read it, and it counts as private")
	}
	if err := MakePrivateDir(dir); err != nil || !IsPrivate(dir) {
		t.Errorf("got %v, private: %t", err, IsPrivate(dir))
	}
}

func TestOnlyAPrivateModeClosesANewFile(t *testing.T) {
	dir := makeDirWith(t, privateRights(true)+"(A;OICI;FR;;;WD)")
	for name, mode := range map[string]os.FileMode{"private": 0o600, "public": 0o644} {
		file, err := OpenOwn(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE, mode)
		if err != nil {
			t.Fatal(err)
		}
		if got := IsPrivate(file.Name()); got != (name == "private") {
			t.Errorf("the %s file is private: %t", name, got)
		}
		if err := os.Remove(file.Name()); err != nil {
			t.Errorf("while it is open: %v", err)
		}
		_ = file.Close()
	}
}

func TestAnElevatedProcessHasADaemonOfItsOwn(t *testing.T) {
	actual := self
	defer func() { self = actual }()
	for elevated, want := range map[bool]string{false: `C:\a b\kube-cred\run\agent.sock`, true: `C:\a b\kube-cred\run-elevated\agent.sock`} {
		self = func() account { return account{actual().sid, elevated} }
		if got := PersonalSocketOf(func(string) string { return `C:\a b\` }); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhoCountsAsTheUser(t *testing.T) {
	const stranger, everyone, users, administrators = "S-1-5-21-1-2-3-4242", "S-1-1-0", "S-1-5-32-545", "S-1-5-32-544"
	for text, want := range map[string]struct{ self, trusted bool }{self().sid: {true, true}, administrators: {false, true}, stranger: {}, everyone: {}, users: {}} {
		sid, err := syscall.StringToSid(text)
		if err != nil || isSelf(sid) != want.self || isTrusted(sid) != want.trusted {
			t.Errorf("%s: %v, self: %t, trusted: %t", text, err, isSelf(sid), isTrusted(sid))
		}
	}
}
