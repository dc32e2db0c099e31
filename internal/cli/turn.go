package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// failureHold covers the calls with which kubectl follows up a failed one.
const failureHold = 5 * time.Second

// turn is the sole right, among a user's processes, to ask for one login. It is
// a lock on a file, so it ends with its process. The zero turn excludes nobody.
type turn struct{ file *os.File }

// takeTurn waits for the turn. If the lock cannot be made, the login goes ahead
// without it.
func (s *session) takeTurn(key string) turn {
	dir := ipc.Dir(ipc.PersonalSocket())
	if key == "" || ipc.MakePrivateDir(dir) != nil {
		return turn{}
	}
	sum := sha256.Sum256([]byte(key))
	file, err := os.OpenFile(fmt.Sprintf("%s/login-%x.lock", dir, sum[:8]), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return turn{}
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK {
		s.stderr.note("waiting for the same login, which another command has begun")
		for syscall.Flock(int(file.Fd()), syscall.LOCK_EX) == syscall.EINTR {
			continue
		}
	}
	return turn{file}
}

func (t turn) end() { _ = t.file.Close() }

// noteFailure records that this shell job's login failed.
func (t turn) noteFailure() {
	if t.file.Truncate(0) == nil {
		_, _ = t.file.WriteAt([]byte(jobName()), 0)
	}
}

// justFailed reports whether this shell job's login has just failed. A command
// that is typed again is another job, and asks again.
func (t turn) justFailed() bool {
	info, err := t.file.Stat()
	if err != nil || time.Since(info.ModTime()).Abs() > failureHold {
		return false
	}
	noted := make([]byte, info.Size())
	_, _ = t.file.ReadAt(noted, 0)
	return string(noted) == jobName()
}

func jobName() string { return strconv.Itoa(syscall.Getpgrp()) }
