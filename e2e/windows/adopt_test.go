//go:build windows

package windows

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// onEKS returns someone with AWS keys, and the name by which the cluster "demo" knows them.
func onEKS(t *testing.T) (u *testbed.User, aws *fakeaws.Server, cluster *testbed.Cluster, username string) {
	t.Helper()
	aws = fakeaws.Start(t)
	_, cluster = testbed.Lent(t, aws.Webhook("demo"))
	keys := aws.AddUser(rand.Text())
	return testbed.NewUser(t).With(aws.Env()...).With(keys.Env()...), aws, cluster, keys.ARN
}

func execOf(t *testing.T, file string) *api.ExecConfig {
	t.Helper()
	config, err := clientcmd.LoadFromFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return config.AuthInfos["demo"].Exec
}

func TestAdoptionIsVerifiedAndUndone(t *testing.T) {
	t.Parallel()
	u, _, cluster, alice := onEKS(t)
	const v1beta1 = "client.authentication.k8s.io/v1beta1"
	token := u.Credential("eks", "--cluster-name", "demo", "--region", "eu-west-1").Token
	u.WriteFile(`Program Files\answer.json`, fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, v1beta1, token))
	plugin := u.WriteFile(`Program Files\AWS.CMD`, "@type \"%~dp0answer.json\"\r\n")
	// The user is in a file of its own, which PowerShell 5 wrote.
	original, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fmt.Sprintf(
		"users:\r\n- name: demo\r\n  user:\r\n    exec:\r\n      apiVersion: %s\r\n      command: %s\r\n      args: [--region, eu-west-1, eks, get-token, --cluster-name, demo]\r\n", v1beta1, plugin))
	if err != nil {
		t.Fatal(err)
	}
	users := u.WriteFile(`my files\Users.yaml`, original)
	contexts := u.WriteFile("contexts.yaml", strings.Replace(testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{}), "user: test", "user: demo", 1))
	u.Setenv("KUBECONFIG", strings.Join([]string{contexts, "nul", strings.ToUpper(users), u.Path("absent"), users}, ";"))

	before := u.MustRun("kubeclient", "whoami")
	if said := u.MustRun("kube-cred", "adopt", "--verify"); strings.Count(said, "changed 1 user") != 1 {
		t.Fatalf("adopt said:\n%s", said)
	}
	if after := u.MustRun("kubeclient", "whoami"); before != alice || after != alice {
		t.Errorf("client-go was %s and then %s, want %s", before, after, alice)
	}
	if command := execOf(t, users).Command; command != filepath.Join(testbed.Bin(t), "kube-cred.exe") {
		t.Errorf("it runs %s", command)
	}
	if backup := users + ".before-kube-cred"; u.ReadFile(backup) != original || !sys.IsPrivate(backup) {
		t.Error("the backup differs, or others can read it")
	}
	if said := u.MustRun("kube-cred", "adopt", "--undo", "--kubeconfig", `my files/users.yaml`); execOf(t, users).Command != plugin {
		t.Errorf("undo said:\n%s", said)
	}
}
