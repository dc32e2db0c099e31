package gke

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

const target = "--project acme --location europe-west1 --cluster demo "

func parse(line string) (*source, error) {
	s, fs := new(source), pflag.NewFlagSet("gke", pflag.ContinueOnError)
	s.Flags(fs)
	return s, errors.Join(fs.Parse(strings.Fields(line)), s.Validate())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCommandLines(t *testing.T) {
	for line, phrase := range map[string]string{
		"--use_application_default_credentials -v 9 --logtostderr":             "",
		"--account=a@b --project=acme --impersonate_service_account=c@d,e@f":   "",
		"--use_edge_cloud --location l --cluster c":                            "Edge",
		"--use_application_default_credentials --credentials gcloud":           "contradicts",
		"--account a@b --credentials terraform":                                "does not use",
		"--cluster demo":                                                       "--project and --location",
		"--endpoint dns":                                                       "needs a cluster",
		"--impersonate_service_account a@b,":                                   "not an e-mail address",
		"--impersonate_service_account a@b:signBlob?x=:generateAccessToken/..": "not an e-mail address",
	} {
		if _, err := parse(line); (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: err = %v, want %q", line, err, phrase)
		}
	}
}

func TestClustersShareTheToken(t *testing.T) {
	c := caller.New(append(testbed.HomeEnv(t.TempDir()), "GOOGLE_OAUTH_ACCESS_TOKEN=x"), "/")
	bare, named := must(must(parse("")).Identify(c)), must(must(parse(target)).Identify(c))
	if !reflect.DeepEqual(bare.Logins, named.Logins) || !reflect.DeepEqual(bare.Issue, named.Issue) || bare.Discover != nil || named.Discover == nil {
		t.Error("a cluster must add discovery and change nothing else")
	}
}

func TestDiscover(t *testing.T) {
	google, ca := fakegoogle.Start(t), testbed.NewCA(t).PEM
	c := caller.New(append(slices.Concat(google.Env(), testbed.HomeEnv(t.TempDir())), "GOOGLE_OAUTH_ACCESS_TOKEN="+google.AccessToken("a@b")), "/")
	type cluster = fakegoogle.Cluster
	all := cluster{Status: "RUNNING", Public: "203.0.113.1", Private: "10.0.0.2", DNS: "demo.gke.goog", CA: ca}
	public, private, dns := kube.Endpoint{Server: "https://203.0.113.1", CA: ca}, kube.Endpoint{Server: "https://10.0.0.2", CA: ca}, kube.Endpoint{Server: "https://demo.gke.goog"}
	for name, row := range map[string]struct {
		cluster cluster
		flags   string
		want    kube.Endpoint
		code    fault.Code
	}{
		"default":                  {cluster: all, want: public},
		"public":                   {cluster: all, flags: "--endpoint public", want: public},
		"private":                  {cluster: all, flags: "--endpoint private", want: private},
		"DNS has the system's CAs": {cluster: all, flags: "--endpoint dns", want: dns},
		"DNS alone":                {cluster: cluster{Status: "RECONCILING", DNS: all.DNS, CA: ca}, want: dns},
		"older private":            {cluster: cluster{Status: "DEGRADED", Older: true, Public: all.Public, Private: all.Private, CA: ca}, flags: "--endpoint private", want: private},
		"public is off":            {cluster: cluster{Status: "RUNNING", Private: all.Private, CA: ca}, flags: "--endpoint public", code: fault.Usage},
		"no CA":                    {cluster: cluster{Status: "RUNNING", Public: all.Public}, code: fault.Unavailable},
		"absent":                   {code: fault.NotFound},
		"provisioning":             {cluster: cluster{Status: "PROVISIONING"}, code: fault.NotFound},
		"forbidden":                {cluster: cluster{Forbidden: true}, code: fault.Refused},
		"a name is not a path":     {cluster: all, flags: "--cluster demo?x", code: fault.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			google.SetCluster("acme", "europe-west1", "demo", row.cluster)
			s := must(parse(target + row.flags))
			got, err := s.Discover(t.Context(), c, must(s.Login(t.Context(), c, sources.LoginRequest{})))
			if got != row.want || row.code == 0 && err != nil || row.code != 0 && !fault.Is(err, row.code) {
				t.Errorf("got %v, %v; want %v, exit %d", got, err, row.want, row.code)
			}
		})
	}
}
