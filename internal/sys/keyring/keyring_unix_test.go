//go:build unix

package keyring

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == Arg {
		_ = Main(os.Args[2:], os.Stdout)
		return
	}
	m.Run()
}

func addressOf(env ...string) Address { return AddressOf(caller.New(env, "/")) }

func needSecretService(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "darwin" {
		t.Skip("macOS has only the user's real keychain")
	}
}

func TestOnlyTheCallersOwnSessionHasAKeyring(t *testing.T) {
	needSecretService(t)
	dir := t.TempDir()
	testbed.WriteFile(t, dir+"/bus", "")
	for env, want := range map[string]string{
		"":                                  "",
		busVariable + "=unix:path=/b":       "unix:path=/b",
		busVariable + "=autolaunch:":        "",
		busVariable + "=tcp:host=localhost": "",
		busVariable + "=unix:path=/b KUBE_CRED_KEYRING=0": "",
		"XDG_RUNTIME_DIR=" + dir:                          "unix:path=" + dir + "/bus",
		"XDG_RUNTIME_DIR=" + dir + "/none":                "",
	} {
		if got := addressOf(strings.Fields(env)...).bus; got != want {
			t.Errorf("%s: the bus is %q, want %q", env, got, want)
		}
	}
	if _, err := new(Keys).Get(Address{}, true); !errors.Is(err, ErrNone) {
		t.Errorf("with no address: %v", err)
	}
}

func TestAKeyIsMadeOnceAndOutlastsALock(t *testing.T) {
	needSecretService(t)
	t.Parallel()
	service := testbed.StartKeyring(t)
	address := addressOf(service.Env, "HOME="+t.TempDir())
	var keys Keys
	if _, err := keys.Get(address, false); !errors.Is(err, ErrNoKey) {
		t.Fatalf("before there is one: %v", err)
	}
	made, err := keys.Get(address, true)
	if again, _ := new(Keys).Get(address, true); err != nil || made == (Key{}) || again != made {
		t.Fatalf("no key was made, or another process replaced it: %v", err)
	}
	service.Lock()
	if _, err := new(Keys).Get(address, true); !errors.Is(err, ErrLocked) {
		t.Errorf("once it is locked: %v", err)
	}
	if kept, _ := keys.Get(address, false); kept != made {
		t.Error("the key that was read is forgotten")
	}
}

func TestAKeyringThatHangsIsNotTakenForEmptyNorAskedAgainAtOnce(t *testing.T) {
	needSecretService(t)
	t.Parallel()
	service := testbed.StartKeyring(t)
	address := addressOf(service.Env, "HOME="+t.TempDir())
	service.Freeze()
	var keys Keys
	_, first := keys.Get(address, false)
	asked := keys.known[address].at
	if _, second := keys.Get(address, true); !errors.Is(first, errSilent) || !errors.Is(second, errSilent) || keys.known[address].at != asked {
		t.Errorf("%v, then %v, or it was asked twice", first, second)
	}
}
