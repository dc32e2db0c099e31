package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// How long a login that failed is not offered again: to the other commands of its
// shell job, and to the client that it failed for, which asks for each request.
const (
	jobHold    = 5 * time.Second
	clientHold = 5 * time.Minute
)

// loginLock is the sole right, among a user's processes, to ask for one login. It is
// a lock on a file, so it ends with its process. The zero loginLock excludes nobody.
type loginLock struct{ file *os.File }

// lockLogin waits for the lock. If it cannot be made, the login goes ahead
// without it.
func (s *session) lockLogin(key string) loginLock {
	dir := ipc.Dir(ipc.PersonalSocket())
	if key == "" || ipc.MakePrivateDir(dir) != nil {
		return loginLock{}
	}
	sum := sha256.Sum256([]byte(key))
	file, err := os.OpenFile(fmt.Sprintf("%s/login-%x.lock", dir, sum[:8]), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return loginLock{}
	}
	if !sys.TryLock(file) {
		s.stderr.note("waiting for the same login, which another command has begun")
		sys.Lock(file)
	}
	return loginLock{file}
}

func (l loginLock) unlock() { _ = l.file.Close() }

// askingClient names the process, such as kubectl, that made this call, if one did.
func askingClient() string {
	if os.Getenv("KUBERNETES_EXEC_INFO") == "" {
		return ""
	}
	return strconv.Itoa(plugin.ClientPID())
}

// noteFailure records whose login failed.
func (l loginLock) noteFailure() {
	if l.file.Truncate(0) == nil {
		_, _ = l.file.WriteAt([]byte(sys.ShellJob()+" "+askingClient()), 0)
	}
}

// justFailed reports whether this client's or shell job's login has just failed.
// A command that is typed again is neither, and asks again.
func (l loginLock) justFailed() bool {
	info, err := l.file.Stat()
	if err != nil {
		return false
	}
	noted := make([]byte, info.Size())
	_, _ = l.file.ReadAt(noted, 0)
	job, client, _ := strings.Cut(string(noted), " ")
	age := time.Since(info.ModTime()).Abs()
	return job == sys.ShellJob() && age < jobHold || client != "" && client == askingClient() && age < clientHold
}
