//go:build unix

package loginstore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const signalledArg = "renew-while-signalled"

var name = Name{1}

// TestMain also plays the keyring's reader, and a command that gets a signal.
func TestMain(m *testing.M) {
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == keyring.Arg:
		secret, _ := os.ReadFile(os.Getenv("HOME") + "/keyring")
		if string(secret) == "locked" {
			fmt.Printf(`{"problem":%q}`, keyring.ErrLocked)
		} else {
			key, _ := json.Marshal(sha256.Sum256(secret))
			fmt.Printf(`{"key":%s}`, key)
		}
		syscall.Exit(0) // without the race detector's pause
	case len(args) == 3 && args[0] == signalledArg:
		lock, err := (&Store{Durable: true}).Lock(context.Background(), name, placeIn(args[1]))
		if err != nil {
			panic(err)
		}
		testbed.TerminateSelf()
		_ = lock.Save(context.Background(), renewable(args[2]), Target{})
		lock.Unlock()
	default:
		flag.Parse()
		_ = flag.Set("test.testlogfile", "") // which could not be written while there is no room
		m.Run()
	}
}

func placeIn(home string, env ...string) Place {
	return PlaceOf(caller.New(append(env, "HOME="+home, "DBUS_SESSION_BUS_ADDRESS=unix:path=unused"), "/"))
}

func renewable(refreshToken string) sources.Login {
	return sources.Login{Data: []byte(`"token"`), Renewal: refreshToken, Expires: time.Now().Add(time.Hour)}
}

func session(token string) sources.Login {
	return sources.Login{Data: fmt.Appendf(nil, "%q", token), Expires: time.Now().Add(time.Hour), Unrepeatable: true}
}

// machine is one user's. Each of its stores stands for a process.
type machine struct {
	*testing.T
	home  string
	place Place
}

func newMachine(t *testing.T) machine {
	t.Helper()
	home := t.TempDir()
	return machine{t, home, placeIn(home)}
}

func newStore() *Store { return &Store{Durable: true} }

func (m machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) setKeyring(state string) {
	m.check(os.WriteFile(m.home+"/keyring", []byte(state), 0o600))
}

func (m machine) logIn(s *Store, login sources.Login) error {
	return s.Replace(m.Context(), name, m.place, login, Target{Label: "prod"})
}

func (m machine) lock(s *Store) *Lock {
	m.Helper()
	lock, err := s.Lock(m.Context(), name, m.place)
	m.check(err)
	return lock
}

func (m machine) renew(s *Store, next sources.Login) error {
	lock := m.lock(s)
	defer lock.Unlock()
	return lock.Save(m.Context(), next, Target{Label: "prod"})
}

func (m machine) loginOf(s *Store) sources.Login {
	m.Helper()
	lock := m.lock(s)
	defer lock.Unlock()
	return lock.Login
}

func (m machine) want(s *Store, refreshToken string) {
	m.Helper()
	if got := m.loginOf(s).Renewal; got != refreshToken {
		m.Fatalf("the refresh token is %q, want %q", got, refreshToken)
	}
}

// withNoRoom makes every write to a file fail, even for root.
func (m machine) withNoRoom(work func() error) {
	m.Helper()
	var limit syscall.Rlimit
	m.check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	m.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}))
	err := work()
	if m.check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)); err == nil {
		m.Fatal("a save with no room reported no error")
	}
}

func (m machine) renewWhileSignalled(refreshToken string) {
	m.Helper()
	cmd := exec.Command(os.Args[0], signalledArg, m.home, refreshToken)
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		m.Fatalf("the signal did not end the process: %s %s", cmd.ProcessState, output)
	}
}

func TestAnEarlierReleasesFileOpens(t *testing.T) {
	m := newMachine(t)
	text, err := os.ReadFile("testdata/released.json")
	m.check(errors.Join(err, os.MkdirAll(m.place.dir, 0o700)))
	m.check(os.WriteFile(m.place.path(name), text, 0o600))
	if got := m.loginOf(newStore()).Data; string(got) != `"released"` {
		t.Errorf("it holds %s", got)
	}
}

func TestASignalWaitsForTheRenewalToBeSaved(t *testing.T) {
	m := newMachine(t)
	m.check(m.logIn(newStore(), renewable("first")))
	m.renewWhileSignalled("second")
	m.want(newStore(), "second")
}

func TestAFailedSaveRemovesOnlyASpentToken(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(m.logIn(daemon, renewable("first")))
	m.withNoRoom(func() error { return m.renew(daemon, renewable("first")) })
	m.want(newStore(), "first")

	m.withNoRoom(func() error { return m.renew(daemon, renewable("second")) })
	m.want(newStore(), "")
	m.want(daemon, "second")

	m.check(m.renew(daemon, renewable("third")))
	m.want(newStore(), "third")
}

func TestASessionOutlastsAFailedSaveOfItsExtension(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(m.logIn(daemon, session("token")))
	extended := session("token")
	extended.Expires = extended.Expires.Add(time.Hour)
	m.withNoRoom(func() error { return m.renew(daemon, extended) })
	if m.loginOf(newStore()).Data == nil || !m.loginOf(daemon).Expires.Equal(extended.Expires) {
		t.Error("the file is gone, or the daemon has gone back to it")
	}
}

func TestALateRenewalLeavesANewerLoginAlone(t *testing.T) {
	endings := map[string]func(*Lock){
		"a verdict":   (*Lock).End,
		"a successor": func(lock *Lock) { _ = lock.Save(t.Context(), renewable("old, renewed"), Target{}) },
	}
	for ending, finish := range endings {
		for _, sameProcess := range []bool{true, false} {
			for _, keyringState := range []string{"", "locked"} {
				t.Run(fmt.Sprint(ending, sameProcess, keyringState), func(t *testing.T) {
					m, daemon, other := newMachine(t), newStore(), newStore()
					if sameProcess {
						other = daemon
					}
					m.setKeyring(keyringState)
					_ = m.logIn(daemon, renewable("old"))
					m.setKeyring("")
					lock := m.lock(daemon)
					m.check(m.logIn(other, renewable("new")))
					finish(lock)
					lock.Unlock()
					m.want(newStore(), "new")
					m.want(daemon, "new")
				})
			}
		}
	}
}

func TestAVerdictOnASessionLeavesANewerOneAlone(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(m.logIn(daemon, session("old")))
	m.check(m.logIn(newStore(), session("new")))
	if daemon.EndDead(name, session("old")); string(m.loginOf(daemon).Data) != `"new"` {
		t.Fatal("the newer login is gone")
	}
	if daemon.EndDead(name, session("new")); m.loginOf(newStore()).Data != nil {
		t.Error("the dead login stays")
	}
}

func TestALoginThatCannotBeOpenedIsLeftAlone(t *testing.T) {
	for _, state := range []string{"locked", "another key"} {
		t.Run(state, func(t *testing.T) {
			m, daemon := newMachine(t), newStore()
			m.setKeyring(state)
			_ = m.logIn(daemon, renewable("old"))
			m.setKeyring("")
			m.check(m.logIn(newStore(), renewable("new")))
			m.setKeyring(state)
			if m.renew(daemon, renewable("old, renewed")) == nil {
				t.Error("the renewal claims to be saved")
			}
			m.setKeyring("")
			m.want(newStore(), "new")
			if state == "locked" {
				m.want(daemon, "new")
			}
		})
	}
}

func TestADamagedFileIsWrittenAgainFromMemory(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(m.logIn(daemon, renewable("first")))
	m.check(os.WriteFile(m.place.path(name), []byte(`{"kubeCred`), 0o600))
	m.want(daemon, "first")
	m.check(m.renew(daemon, renewable("second")))
	m.want(newStore(), "second")
}

func TestADirectoryThatCannotBeReadIsNoForget(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(m.logIn(daemon, renewable("first")))
	m.check(os.Rename(m.place.dir, m.home+"/aside"))
	m.check(os.Symlink(m.place.dir, m.place.dir))
	m.want(daemon, "first")
}

func TestANewLoginIsHeldWhateverIsInItsFilesPlace(t *testing.T) {
	m, daemon := newMachine(t), newStore()
	m.check(os.MkdirAll(m.place.path(name)+"/in the way", 0o700))
	if m.logIn(daemon, renewable("first")) == nil {
		t.Error("the login claims to be saved")
	}
	m.want(daemon, "first")
}

func TestTidyingRemovesOnlyWhatIsKnownToHaveEnded(t *testing.T) {
	m := newMachine(t)
	m.check(os.MkdirAll(m.place.dir, 0o700))
	later, unreadable, expired := m.place.path(Name{2}), m.place.path(Name{3}), m.place.path(Name{4})
	m.check(os.WriteFile(later, []byte(`{"kubeCredLogin":2}`), 0o600))
	m.check(os.Symlink(unreadable, unreadable))
	m.check(os.WriteFile(expired, []byte(`{"kubeCredLogin":1,"ends":"2001-01-01T00:00:00Z","renews":true}`), 0o600))
	m.check(m.logIn(newStore(), session("token")))
	m.place.EndSessions()
	if left, _ := filepath.Glob(m.place.dir + "/*.json"); strings.Join(left, " ") != later+" "+unreadable {
		t.Errorf("these are left: %q", left)
	}
	newStore().Forget(m.place, func(_, _ Name) bool { return true })
	if left, _ := filepath.Glob(m.place.dir + "/*.json"); len(left) > 0 {
		t.Errorf("a forget left %q", left)
	}
}

func TestAKeyThatWasLockedAwayIsThisProcesssAlone(t *testing.T) {
	m, s := newMachine(t), newStore()
	m.check(m.logIn(s, renewable("first")))
	if s.HoldsOnlyKey() {
		t.Error("with the keyring open")
	}
	if m.setKeyring("locked"); !s.HoldsOnlyKey() {
		t.Error("not with the keyring locked")
	}
}
