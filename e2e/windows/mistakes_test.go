//go:build windows

package windows

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestAProgramThatCannotBeRunIsExplained(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.WriteFile("token.ps1", "exit 1\r\n")
	u.MustFail(2, []string{"exec", "--", `.\token.ps1`}, "powershell -File")
	u.MustFail(7, []string{"exec", "--", `C:\Program`}, `"C:\Program"`, "in quotes")

	installBatchFile(t, u, "plugin")
	u.WriteFile("k.yaml", testbed.Kubeconfig("https://a.test", testbed.NewCA(t).PEM, testbed.Credential{Token: "t"}))
	u.MustFail(126, []string{"run", "file", "--path", "k.yaml", "--", "plugin", "-var=x=hi!"}, "name the program that the batch file starts")

	const user = "users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: plugin, args: [hi!]}}}]\n"
	file := u.WriteFile("wrap.yaml", user)
	if said := u.Run("kube-cred", "adopt", "--wrap", "--kubeconfig", file); u.ReadFile(file) != user || !strings.Contains(said.Stdout+said.Stderr, "cmd.exe would act on") {
		t.Errorf("a plugin that could not be run afterwards: %+v", said)
	}
}
