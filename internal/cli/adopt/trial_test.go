package adopt

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// userOf reads NAME|GROUPS|ARN|CANONICAL-ARN, of which the last ones may be left out.
func userOf(text string) (user cluster.User) {
	parts := strings.Split(text+"|||", "|")
	user.Name, user.Groups, user.Extra.ARN, user.Extra.CanonicalARN = parts[0], strings.Fields(parts[1]), strings.Fields(parts[2]), strings.Fields(parts[3])
	return user
}

func TestOnlyMadeUpSessionNamesAreMasked(t *testing.T) {
	path := testbed.WriteFile(t, t.TempDir()+"/config", `users:
- {name: cli, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws, args: [eks, get-token, --cluster-name, a]}}}
- {name: authenticator, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws-iam-authenticator, args: [token, -i, a]}}}
- {name: google, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: gke-gcloud-auth-plugin}}}
`)
	trials, err := Options{Sources: target.Sources(), Check: func([]string) error { return nil }}.Trials(path)
	if err != nil || len(trials) != 3 {
		t.Fatalf("%d trials: %v", len(trials), err)
	}
	const (
		cli, authenticator, google = 0, 1, 2
		first, second, nanoseconds = "botocore-session-1790000000", "botocore-session-1790000007", "1790000000123456789"
	)
	for _, row := range []struct {
		tool                int
		before, after, want string
	}{
		{cli, "alice|a b", "alice|b a", "same"},
		{cli, "alice|a b", "alice|a", "differs"},
		{cli, "alice|a", "alice|a system:masters", "differs"},
		{cli, "dev/" + first, "dev/" + second, "masked"},
		{cli, "dev:" + first + "|of-" + first, "dev:" + second + "|of-" + second, "masked"},
		{cli, "dev/" + first, "ops/" + second, "differs"},
		{cli, "d.v/" + first, "dev/" + second, "differs"},
		{cli, "dev/" + first, "dev/alice", "differs"},
		{cli, "dev/" + first, "dev/" + second + "x", "differs"},
		{cli, "dev/alice", "dev/bob", "differs"},
		{cli, "dev/EKSGetTokenAuth", "dev/" + second, "differs"},
		{cli, "dev/" + nanoseconds, "dev/EKSGetTokenAuth", "differs"},
		{cli, "admin||dev/s|role/dev", "admin||ops/s|role/ops", "differs"},
		{cli, "admin||dev/" + first, "admin||ops/" + second, "differs"},
		{cli, "admin||dev/" + first + "|role/dev", "admin||dev/" + second + "|role/dev", "same"},
		{cli, "admin|||role/" + first, "admin|||role/" + second, "differs"},
		{cli, "admin|||role/dev", "admin", "differs"},
		{authenticator, "dev/" + nanoseconds, "dev/EKSGetTokenAuth", "masked"},
		{authenticator, "dev/aws-go-sdk-" + nanoseconds, "dev/" + second, "masked"},
		{google, nanoseconds, "1790000000123456780", "differs"},
		{google, first, second, "differs"},
	} {
		got := "differs"
		if same, masked := trials[row.tool].Compare(userOf(row.before), userOf(row.after)); masked {
			got = "masked"
		} else if same {
			got = "same"
		}
		if got != row.want {
			t.Errorf("%s: %s and %s: %s, want %s", trials[row.tool].Name, row.before, row.after, got, row.want)
		}
	}
}
