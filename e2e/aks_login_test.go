//go:build unix

package e2e

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// entraWorld is a person with a keyring, and a target without and with a cluster.
type entraWorld struct {
	azureWorld
	t           *testing.T
	bare, named []string
}

func newEntraWorld(t *testing.T) entraWorld {
	t.Helper()
	w := plainAzureWorld(t)
	w.SetPairs(testbed.StartKeyring(t).Env)
	w.azure.SetCluster("demo", fakeazure.Cluster{Kubeconfig: testbed.Kubeconfig("https://demo.example.com", testbed.NewCA(t).PEM, testbed.Credential{})})
	person := []string{"--login", "interactive", "--tenant-id", fakeazure.Tenant}
	return entraWorld{w, t, append([]string{"aks"}, person...), aksCluster("demo", person...)}
}

func (w entraWorld) wantOwner(u *testbed.User, want string, targets ...[]string) {
	w.t.Helper()
	for _, target := range targets {
		if owner := w.azure.Owner(u.Credential(target...).Token); owner != want {
			w.t.Errorf("the token of %q is %q's, want %s's", target, owner, want)
		}
	}
}

func (w entraWorld) signInAs(person string, target []string) {
	w.t.Helper()
	w.azure.SetPerson(person)
	signIn(w.t, w.User, target...)
}

func TestOneEntraLoginServesTargetsWithAndWithoutACluster(t *testing.T) {
	t.Parallel()
	w := newEntraWorld(t)
	for command, order := range map[string][2][]string{"forget --logins": {w.bare, w.named}, "logout": {w.named, w.bare}} {
		first, second := order[0], order[1]
		for _, person := range []string{"alice", "bob"} {
			w.signInAs(person, first)
			w.wantOwner(w.User, person, second, first)
		}
		w.MustRun("kube-cred", "daemon", "stop")
		w.wantOwner(w.With("KUBE_CRED_NO_DAEMON=1"), "bob", second, first, second) // a refresh token works once here
		w.wantOwner(w.User, "bob", first, second)
		w.MustRun("kube-cred", slices.Concat(strings.Fields(command), second)...)
		if command != "logout" { // which alone drops other targets' credentials
			w.MustRun("kube-cred", "daemon", "stop")
		}
		w.MustFail(4, first)
		w.MustFail(4, second)
	}
}

// The names under which version 1 saves the logins of an [entraWorld]'s two targets.
const (
	releasedBareLogin  = "9192ad3d0adda7f7aa9258d029746c3edbecdf34c27c3a78ff39209beec74d33"
	releasedNamedLogin = "ccc1e1d445f1844855b82470355b5140cfa8bb002ebca4e375bc95f90935e7e2"
)

// saveAsReleased writes a file as version 1 does, whose token has expired. A stored
// one would not do, since a login ends after 90 days.
func (w entraWorld) saveAsReleased(name, person string) {
	w.t.Helper()
	var reply struct{ Key keyring.Key }
	fakecloud.Check(w.t, json.Unmarshal([]byte(w.MustRun("kube-credd", keyring.Arg, "true")), &reply))
	block, _ := aes.NewCipher(reply.Key[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	bound, _ := hex.DecodeString(name)
	now := time.Now().UTC()
	record := fmt.Sprintf(`{"login":{"data":{"cluster":"old"},"expires":%[1]q,"subject":%[2]q,"renewal":%[3]q},"made":%[1]q}`, now.Format(time.RFC3339), person, w.azure.RefreshToken(person))
	w.WriteFile("~/.local/state/kube-cred/logins/"+name+".json", fmt.Sprintf(`{"kubeCredLogin":1,"ends":%q,"renews":true,"target":"","sealed":%q}`,
		now.AddDate(0, 0, 90).Format(time.RFC3339), base64.StdEncoding.EncodeToString(gcm.Seal(nil, nil, []byte(record), bound))))
}

func TestAReleasedEntraLoginNeverGivesWayToAnotherPersons(t *testing.T) {
	t.Parallel()
	w := newEntraWorld(t)
	// wantEnded asks twice, since the first call is the one that removes the login.
	wantEnded := func(person string, target []string) {
		t.Helper()
		w.azure.EndLoginsOf(person)
		w.MustRun("kube-cred", "forget", "--all")
		for range 2 {
			if result := w.Run("kube-cred", append(slices.Clone(target), "--token-only")...); result.Code == 0 && w.azure.Owner(strings.TrimSpace(result.Stdout)) != person {
				t.Errorf("after the end of %s's login, %q is somebody else", person, target)
			}
			w.MustRun("kube-cred", "daemon", "stop")
		}
		w.MustFail(4, target)
	}
	w.saveAsReleased(releasedBareLogin, "alice")
	w.saveAsReleased(releasedNamedLogin, "bob")
	w.wantOwner(w.User, "alice", w.bare)
	w.wantOwner(w.User, "bob", w.named)
	wantEnded("alice", w.bare)
	w.wantOwner(w.User, "bob", w.named)

	w.signInAs("carol", w.bare)
	w.wantOwner(w.User, "carol", w.named, w.bare)
	wantEnded("carol", w.named)

	// A downgrade, a login there, and an upgrade.
	w.signInAs("dave", w.named)
	w.MustRun("kube-cred", "daemon", "stop")
	w.saveAsReleased(releasedBareLogin, "erin")
	w.wantOwner(w.User, "erin", w.bare)
	wantEnded("erin", w.bare)
}
