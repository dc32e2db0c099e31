package awsauth_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// shell is a caller whose every request goes to the stand-in.
type shell struct {
	*testing.T
	aws  *fakeaws.Server
	home string
	env  []string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	s := &shell{T: t, aws: fakeaws.Start(t), home: t.TempDir()}
	s.export(testbed.HomeEnv(s.home)...)
	s.export("PATH="+testbed.SystemPath(t), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL="+s.aws.URL)
	return s
}

// export puts the pairs first, where they win.
func (s *shell) export(pairs ...string) { s.env = append(pairs, s.env...) }

func (s *shell) write(path, content string) string {
	return testbed.WriteFile(s, filepath.Join(s.home, strings.TrimPrefix(path, "~/")), content)
}

func (s *shell) config() (*awsauth.Config, error) {
	return awsauth.Load(caller.New(s.env, s.home), awsauth.Options{})
}

func (s *shell) chain() (*awsauth.Chain, error) {
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	return config.Chain()
}

func (s *shell) mustChain() *awsauth.Chain {
	s.Helper()
	chain, err := s.chain()
	if err != nil {
		s.Fatal(err)
	}
	return chain
}

func (s *shell) login(req sources.LoginRequest) (sources.Login, error) {
	chain, err := s.chain()
	if err != nil {
		return sources.Login{}, err
	}
	var id sources.Identity
	if chain.Identify(&id); id.Helper != nil {
		if req.Parent, err = id.Helper.Run(s.Context(), caller.New(s.env, s.home)); err != nil {
			return sources.Login{}, err
		}
	}
	return chain.Login(s.Context(), req)
}

func (s *shell) identity() (id sources.Identity) {
	s.Helper()
	s.mustChain().Identify(&id)
	return id
}

func (s *shell) mustLogin(req sources.LoginRequest) sources.Login {
	s.Helper()
	login, err := s.login(req)
	if err != nil {
		s.Fatal(err)
	}
	return login
}

// key stands for the cache key of the login.
func (s *shell) key() string {
	s.Helper()
	inputs := s.identity().Logins[0]
	return fmt.Sprintf("%q %q", inputs.Encoded(), inputs.Secrets())
}

// secret is what no error may quote.
const secret = "hunter2"

func (s *shell) mustFail(req sources.LoginRequest, code fault.Code, phrase string) {
	s.Helper()
	_, err := s.login(req)
	if err == nil {
		s.Fatal("the login succeeded")
	}
	report := fault.From(err).Report()
	if strings.Contains(report, secret) {
		s.Fatal("the error quotes a secret")
	}
	if !fault.Is(err, code) || !strings.Contains(report, phrase) {
		s.Errorf("got exit %d, want %d with %q:\n%s", fault.From(err).Code, code, phrase, report)
	}
}
