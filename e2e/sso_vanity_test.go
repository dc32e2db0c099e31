//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// newVanityWorld has a start URL that leads to the target, and takes no HEAD. Its
// portal answers only in the region.
func newVanityWorld(t *testing.T, target, region string) awsWorld {
	t.Helper()
	w := newSSOWorld(t)
	w.config(strings.ReplaceAll(w.ReadFile("~/.aws/config"), fakeaws.StartURL, "https://aws.example.com"))
	w.aws.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Host == "aws.example.com" && r.Method == http.MethodHead:
			reply.WriteHeader(http.StatusMethodNotAllowed)
		case r.Host == "aws.example.com":
			http.Redirect(reply, r, target, http.StatusFound)
		case strings.HasSuffix(r.Host, ".amazonaws.com") && !strings.HasPrefix(r.Host, "sts.") && !strings.Contains(r.Host, region):
			reply.WriteHeader(http.StatusBadRequest)
		default:
			return false
		}
		return true
	})
	return w
}

func TestAVanityStartURLIsFollowedAsByTheAWSCLI(t *testing.T) {
	t.Parallel()
	cli := testbed.Tool(t, "aws", "aws")
	w := newVanityWorld(t, fakeaws.StartURL+"/?from=vanity#/", "eu-west-1")
	for _, profile := range []string{"dev", "old"} {
		wantExit(t, w.OnTerminal("kube-cred", loginTo(profile)...), 0, "logged in as")
	}
	w.wantRole(cli, "old")

	w = newVanityWorld(t, fakeaws.RegionalStartURL, "us-west-2")
	wantExit(t, w.OnTerminal("kube-cred", loginTo("dev")...), 0, "Set sso_region", "logged in as")
	w.wantRole("kube-cred", "ops")
	w.MustRun(cli, "sso", "login", "--profile", "dev")
	w.wantRole("kube-cred", "dev")

	for _, target := range []string{"https://example.awsapps.com.example.com/start", "http://example.awsapps.com/start"} {
		wantExit(t, newVanityWorld(t, target, "eu-west-1").OnTerminal("kube-cred", loginTo("dev")...), 2, "not an https portal of AWS")
	}
}
