package eks

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

func parse(args []string) (*source, error) {
	s, fs := new(source), pflag.NewFlagSet("eks", pflag.ContinueOnError)
	s.Flags(fs)
	fs.String("refresh", "", "a flag of every source, which shares a prefix with --region")
	args, err := s.Translate(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "eks" }), fs)
	if err != nil {
		return nil, err
	}
	if err := fs.Parse(args); err != nil || fs.NArg() > 0 {
		return nil, errors.Join(err, fmt.Errorf("left over: %q", fs.Args()))
	}
	return s, s.Validate()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCaller(t *testing.T, env ...string) *caller.Caller {
	t.Helper()
	return caller.New(slices.Concat(env, testbed.HomeEnv(t.TempDir()), []string{"AWS_EC2_METADATA_DISABLED=true"}), "/")
}

func TestTokensAreTheCLIs(t *testing.T) {
	var vectors struct {
		Now   time.Time
		Cases []struct {
			Name, URL, Cluster, Region string
			Args                       []string
			Env                        map[string]string
			ExpirationTimestamp        time.Time
		}
	}
	if err := json.Unmarshal([]byte(testbed.ReadFile(t, "testdata/tokens.json")), &vectors); err != nil || len(vectors.Cases) != 11 {
		t.Fatalf("%d vectors: %v", len(vectors.Cases), err)
	}
	for _, vector := range vectors.Cases {
		t.Run(vector.Name, func(t *testing.T) {
			var env []string
			for name, value := range vector.Env {
				env = append(env, name+"="+value)
			}
			s, c := must(parse(vector.Args)), newCaller(t, env...)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(vectors.Now))
				credential := must(s.Issue(t.Context(), c, must(s.Login(t.Context(), c, sources.LoginRequest{}))))
				got, want := must(fakeaws.TokenURL(credential.Token)), must(url.Parse(vector.URL))
				if got.Scheme != want.Scheme || got.Host != want.Host || got.Path != want.Path || !reflect.DeepEqual(got.Query(), want.Query()) {
					t.Errorf("the token differs from the CLI's; its host is %s", got.Host)
				}
				// The CLI takes off a minute, as the daemon will.
				if !credential.Expires.Equal(vector.ExpirationTimestamp.Add(time.Minute)) {
					t.Errorf("Expires = %v", credential.Expires)
				}
			})
		})
	}
}

func TestTheStandInRejectsWhatEKSWould(t *testing.T) {
	aws := fakeaws.Start(t)
	keys, s := aws.Session("dev", "me", time.Hour), must(parse([]string{"--cluster-name=demo", "--region=eu-west-1"}))
	issue := func(env ...string) string {
		c := newCaller(t, append(env, keys.Env()...)...)
		return must(s.Issue(t.Context(), c, must(s.Login(t.Context(), c, sources.LoginRequest{})))).Token
	}
	if signer, err := aws.Verify(issue(), "aws", "demo"); err != nil || signer.ARN != keys.ARN {
		t.Fatalf("a good token: %v, %v", signer, err)
	}
	var old string
	synctest.Test(t, func(*testing.T) { old = issue() })
	for name, row := range map[string][3]string{
		"another cluster":   {issue(), "aws", "other"},
		"another partition": {issue(), "aws-cn", "demo"},
		"a wrong secret":    {issue("AWS_SECRET_ACCESS_KEY=wrong"), "aws", "demo"},
		"no session token":  {issue("AWS_SESSION_TOKEN="), "aws", "demo"},
		"a private host":    {issue("AWS_ENDPOINT_URL=https://sts.example.com"), "aws", "demo"},
		"an old token":      {old, "aws", "demo"},
	} {
		if _, err := aws.Verify(row[0], row[1], row[2]); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestCommandLines(t *testing.T) {
	want := *must(parse(strings.Fields("--cluster-name get-token --region r --role-arn arn:x")))
	for _, line := range []string{
		"--region r eks get-token --cluster-name get-token --output json --role arn:x",
		"eks --re=r get-token --cluster-n=get-token --role-arn arn:x",
		"--no-cli-pager --color off --debug eks get-token --cluster-name get-token --cli-read-timeout 5 --reg r --ro arn:x --endpoint-url http://x",
	} {
		if got, err := parse(strings.Fields(line)); err != nil || *got != want {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
	for line, phrase := range map[string]string{
		"--cluster a":                        "ambiguous",
		"--region r":                         "exactly one",
		"--cluster-name a --cluster-id b":    "exactly one",
		"--cluster-name arn:aws:eks:x":       "is an ARN",
		"--cluster-name a --jwt-github x":    "none is given",
		"--cluster-name a --role-arn admin":  "not an ARN",
		"--cluster-name a --output text":     "needs a --query",
		"--cluster-name a --query status.[]": "not supported",
	} {
		if _, err := parse(strings.Fields(line)); !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: err = %v, want %q", line, err, phrase)
		}
	}
}

func TestPresent(t *testing.T) {
	const document = `{"kind":"ExecCredential","status":{"token":"t"}}` + "\n"
	for flags, want := range map[string]string{
		"":                                   document,
		"--query status":                     `{"token":"t"}` + "\n",
		"--query status.token":               `"t"` + "\n",
		"--query status.token --output text": "t\n",
	} {
		if got := must(must(parse(strings.Fields("--cluster-name a " + flags))).Present([]byte(document))); string(got) != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
}

func TestClustersAndRegionsShareLoginsAndNotTokens(t *testing.T) {
	c := newCaller(t, "AWS_ACCESS_KEY_ID=A", "AWS_SECRET_ACCESS_KEY=B")
	identify := func(line string) sources.Identity {
		return must(must(parse(strings.Fields(line + " --role-arn arn:x"))).Identify(c))
	}
	first := identify("--cluster-name a --region eu-west-1")
	if len(first.Logins) != 2 || !first.Logins[0].Offline || first.Logins[1].Offline || !first.Issue.Offline {
		t.Error("want offline keys, a role over the network, and offline signing")
	}
	for _, line := range []string{"--cluster-name b --region eu-west-1", "--cluster-name a --region us-east-2"} {
		if other := identify(line); !reflect.DeepEqual(first.Logins, other.Logins) || reflect.DeepEqual(first.Issue, other.Issue) || reflect.DeepEqual(first.Discover, other.Discover) {
			t.Errorf("%s: want the same logins, and another token and endpoint", line)
		}
	}
	if must(must(parse([]string{"--cluster-name=a"})).Identify(newCaller(t, "AWS_EC2_METADATA_DISABLED=false"))).Issue.Offline {
		t.Error("signing is offline although the region may have to come from the instance")
	}
}

func TestDiscover(t *testing.T) {
	aws, ca := fakeaws.Start(t), testbed.NewCA(t).PEM+testbed.NewCA(t).PEM
	c := newCaller(t, append(aws.AddUser("alice").Env(), "AWS_ENDPOINT_URL_EKS="+aws.URL)...)
	discover := func(flags string) (kube.Endpoint, error) {
		s := must(parse(strings.Fields(flags)))
		return s.Discover(t.Context(), c, must(s.Login(t.Context(), c, sources.LoginRequest{})))
	}
	refused := func(flags string, code fault.Code, phrase string) {
		t.Helper()
		if _, err := discover(flags); !fault.Is(err, code) || !strings.Contains(fault.From(err).Report(), phrase) {
			t.Errorf("err = %v, want exit %d with %q", err, code, phrase)
		}
	}
	const target, server = "--cluster-name demo --region eu-west-1", "https://demo.example.com"
	for _, status := range []string{"CREATING", "PENDING", "DELETING", "FAILED"} {
		aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: status, Server: server, CA: ca})
		refused(target, fault.NotFound, status)
	}
	for _, status := range []string{"ACTIVE", "UPDATING"} {
		aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: status, Server: server, CA: ca})
		if got, err := discover(target); err != nil || got != (kube.Endpoint{Server: server, CA: ca, Account: fakeaws.Account, Created: got.Created}) || got.Created == 0 {
			t.Errorf("%s: got %v, %v", status, got, err)
		}
	}
	refused("--cluster-name demo --region us-east-2", fault.NotFound, "wrong region or account")
	refused("--cluster-name demo?x=/.. --region eu-west-1", fault.NotFound, "no EKS cluster")
	refused("--cluster-name demo", fault.Usage, "--region")
	aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Forbidden: true})
	refused(target, fault.Refused, "eks:DescribeCluster")
	aws.SetOutage(http.StatusServiceUnavailable)
	refused(target, fault.Unavailable, "503")
}
