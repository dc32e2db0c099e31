//go:build unix

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// manyUsers is a kubeconfig with a cluster and a context for each user. The form
// "commented" has a comment over each, and in "shared" all have one exec block by an alias.
func manyUsers(users int, form string) string {
	const exec = `
      apiVersion: client.authentication.k8s.io/v1beta1
      command: aws
      args: [--region, eu-west-1, eks, get-token, --cluster-name, c%d]
`
	var clusters, contexts, list strings.Builder
	for i := range users {
		fmt.Fprintf(&clusters, "- name: c%[1]d\n  cluster:\n    server: https://c%[1]d.example.com\n", i)
		fmt.Fprintf(&contexts, "- name: c%[1]d\n  context:\n    cluster: c%[1]d\n    user: c%[1]d\n", i)
		if form == "commented" {
			fmt.Fprintf(&list, "# for team %d, until further notice\n", i)
		}
		fmt.Fprintf(&list, "- name: c%d\n  user:\n    exec:", i)
		switch {
		case form != "shared":
			fmt.Fprintf(&list, exec, i)
		case i == 0:
			fmt.Fprintf(&list, " &exec"+exec, i)
		default:
			list.WriteString(" *exec\n")
		}
	}
	return "apiVersion: v1\nkind: Config\nclusters:\n" + clusters.String() + "contexts:\n" + contexts.String() + "users:\n" + list.String()
}

func BenchmarkAdopt(b *testing.B) {
	const few, many, rounds = 1000, 4000, 3
	u := testbed.NewUser(b)
	cpuOf := func(want string, args ...string) time.Duration {
		cmd := u.Command("kube-cred", args...)
		output, err := cmd.Output()
		if check(b, err); !strings.Contains(string(output), want) {
			b.Fatalf("%s did not say %q", args, want)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	title(fmt.Sprintf("CPU time of adopt with %d users, and against %d", many, few))
	for _, form := range []string{"plain", "commented", "shared"} {
		adopting, undoing := map[int][]time.Duration{}, map[int][]time.Duration{}
		for round := range rounds {
			for _, users := range []int{few, many} {
				file := u.WriteFile(fmt.Sprint(form, users, "-", round, "/config"), manyUsers(users, form))
				adopting[users] = append(adopting[users], cpuOf(fmt.Sprint("changed ", users), "adopt", "--kubeconfig", file))
				undoing[users] = append(undoing[users], cpuOf(fmt.Sprint("restored ", users), "adopt", "--undo", "--kubeconfig", file))
			}
		}
		for i, took := range []map[int][]time.Duration{adopting, undoing} {
			growth := ratio(percentile(took[many], 50), percentile(took[few], 50))
			row([]string{"adopt, ", "undo, "}[i]+form, ms(percentile(took[many], 50)), times(growth), atMost(growth, 5, "x"))
		}
	}
}
