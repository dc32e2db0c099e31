//go:build unix

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

func BenchmarkClusterSearch(b *testing.B) {
	const accounts = 20
	aws, u, ca := fakeaws.Start(b), testbed.NewUser(b), testbed.NewCA(b).PEM
	u.SetPairs(aws.Env()...)
	u.WriteFile("~/.aws/config", "[sso-session work]\nsso_start_url = "+fakeaws.StartURL+"\nsso_region = eu-west-1\n")
	login := aws.SSOLogin(b, "work", time.Hour)
	u.WriteFile(login.Path, login.Content)
	for i := range accounts {
		account := fmt.Sprintf("%012d", i+1)
		aws.Assign(account, "dev")
		for _, region := range []string{"eu-west-1", "us-east-1"} {
			aws.SetCluster(region, "main", fakeaws.Cluster{Status: "ACTIVE", Account: account, Server: "https://" + account + "." + region + ".example.com", CA: ca})
		}
	}
	aws.Intercept(func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(100 * time.Millisecond)
		return false
	})
	began := time.Now()
	listed := u.MustRun("kube-cred", "clusters", "eks", "--sso-session", "work", "--all-regions", "--merge")
	took := time.Since(began).Seconds()
	if found := strings.Count(listed, "eks-main-"); found != 2*accounts {
		b.Fatalf("%d clusters were found", found)
	}
	title("clusters eks --all-regions --merge, at 100 ms a request")
	row(fmt.Sprintf("%d accounts, %d regions each", accounts, aws.Calls("ListClusters")/accounts), fmt.Sprintf("%.1f s", took), atMost(took, 5, " s"))
}
