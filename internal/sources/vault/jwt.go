package vault

import (
	"cmp"
	"context"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const podToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

func (a *access) identifyJWT(c *caller.Caller, login *sources.Inputs) error {
	if a.jwtGitHub != "" {
		return github.Identify(c, login, a.jwtGitHub)
	}
	jwt, err := a.readJWT(c)
	login.Add(a.jwtFile, a.jwtEnv)
	login.AddSecret(jwt)
	return err
}

func (a *access) readJWT(c *caller.Caller) (string, error) {
	switch {
	case a.jwtEnv != "":
		return requireSecret("the variable "+a.jwtEnv, c.Getenv(a.jwtEnv), "set it to a JWT; in GitLab, list it under the job's id_tokens")
	case a.jwtFile == "" && !c.Exists(podToken):
		return "", fault.New(fault.LoginRequired, "no service account token is mounted at "+podToken, "run in a pod that has one, or name a projected token with --jwt-file")
	}
	return readSecret(c, "--jwt-file", cmp.Or(a.jwtFile, podToken), "write a JWT to it; the setting takes a path, not the JWT")
}

func (a *access) logInWithJWT(ctx context.Context, v *connection) (session, error) {
	var jwt string
	var err error
	if a.jwtGitHub != "" {
		jwt, err = github.Mint(ctx, v.env.c, a.jwtGitHub)
	} else {
		jwt, err = a.readJWT(v.env.c)
	}
	if err != nil {
		return session{}, err
	}
	return a.submit(ctx, v, loginFields{Role: a.authRole, JWT: jwt})
}
