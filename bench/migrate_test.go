//go:build unix

package bench

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const awsProvider = "provider \"aws\" {\n  region = \"eu-west-1\"\n}\n"

// oldProvider is a provider block with a data source's token, and an alias that has the number.
func oldProvider(i int) string {
	return fmt.Sprintf(`data "aws_eks_cluster_auth" "c%[1]d" {
  name = "cluster-%[1]d"
}

provider "kubernetes" {
  alias = "c%[1]d"
  host  = "https://c%[1]d.example.com"
  token = data.aws_eks_cluster_auth.c%[1]d.token
}
`, i)
}

// migrating returns the least CPU time of three runs on fresh files, and the most memory in MB.
func migrating(b *testing.B, wantCode int, write func(u *testbed.User), flags ...string) (cpu time.Duration, peak float64) {
	b.Helper()
	var spent []time.Duration
	for range 3 {
		u := newUser(b)
		write(u)
		cmd := u.Command("kube-cred", append([]string{"migrate", "--root"}, flags...)...)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != wantCode {
			b.Fatalf("exit %d\n%.2000s", cmd.ProcessState.ExitCode(), output)
		}
		spent = append(spent, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		peak = max(peak, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1000)
	}
	return slices.Min(spent), peak
}

func BenchmarkMigrate(b *testing.B) {
	title("The CPU time of migrate")
	growth := func(what string, few, many int, limit float64, write func(u *testbed.User, i int), flags ...string) {
		var spent [2]time.Duration
		for side, n := range []int{few, many} {
			spent[side], _ = migrating(b, 0, func(u *testbed.User) {
				u.WriteFile("aws.tf", awsProvider)
				for i := range n {
					write(u, i)
				}
			}, flags...)
		}
		r := ratio(spent[1], spent[0])
		row(fmt.Sprint(few, " ", what), ms(spent[0]))
		row(fmt.Sprint(many, " ", what), ms(spent[1]), times(r), atMost(r, limit, "x"))
	}
	ownFile := func(u *testbed.User, i int) { u.WriteFile(fmt.Sprintf("c%d.tf", i), oldProvider(i)) }
	growth("changed files in one module", 100, 400, 5, ownFile)
	growth("changed files, with --provider", 100, 400, 5, ownFile, "--provider")
	growth("modules", 100, 1000, 10, func(u *testbed.User, i int) { u.WriteFile(fmt.Sprintf("m%d/main.tf", i), awsProvider+oldProvider(i)) }, "--recursive")

	title("The memory of migrate")
	const resource, limit = "resource \"terraform_data\" \"it\" {\n  input = { name = \"a\", size = 1 }\n}\n", 256<<10 - 1000
	filled := func(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }
	old := awsProvider + oldProvider(0)
	for _, input := range []struct {
		name, text string
		code       int
	}{
		{"4 MB of resources, only searched", filled(resource, 4e6), 0},
		{"4 MB with a provider block, refused", old + filled(resource, 4e6), 2},
		{"2 MB of 1+1+…, refused", old + "locals {\n  a = " + filled("1+", 2e6) + "1\n}\n", 2},
		{"resources up to the limit", old + filled(resource, limit), 0},
		{"1+1+… up to the limit, refused", old + "locals {\n  a = " + filled("1+", limit) + "1\n}\n", 2},
		{"[1, 1, …] up to the limit", old + "locals {\n  a = [" + filled("1, ", limit) + "1]\n}\n", 0},
	} {
		cpu, peak := migrating(b, input.code, func(u *testbed.User) { u.WriteFile("main.tf", input.text) })
		row(input.name, mb(peak), ms(cpu), atMost(peak, 256, " MB"))
	}
}
