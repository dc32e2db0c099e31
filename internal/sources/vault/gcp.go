package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// googleJWTLife is within the 15 minutes that a role allows by default.
const googleJWTLife = 10 * time.Minute

// googleChain leaves out gcloud's active account, as the vault command does.
func googleChain(c *caller.Caller) (*googleauth.Chain, error) {
	return googleauth.Choose(c, googleauth.Options{Order: googleauth.OrderTerraform})
}

func identifyGoogle(c *caller.Caller, id *sources.Identity, login *sources.Inputs) error {
	chain, err := googleChain(c)
	if err != nil {
		return err
	}
	chain.Identify(login)
	id.Origin += ", from " + chain.Origin
	id.MemoryOnly, id.OwnProcess, id.Supplied = chain.MemoryOnly, chain.OwnProcess, chain.Supplied()
	id.Warnings = append(id.Warnings, chain.Warnings...)
	return nil
}

func (a *access) logInWithGoogle(ctx context.Context, v *connection) (session, error) {
	chain, err := googleChain(v.env.c)
	if err != nil {
		return session{}, err
	}
	if chain.OnMetadataServer() {
		jwt, err := chain.IdentityToken(ctx, v.address.String()+"/vault/"+a.authRole)
		if err != nil {
			return session{}, err
		}
		// That suits a role of type gce. One of type iam refuses its hour of life.
		if s, err := a.exchange(ctx, v, loginFields{Role: a.authRole, JWT: jwt}); !wantsSignedJWT(err) {
			return s, a.loginFailure(err)
		}
	}
	jwt, err := a.signAsServiceAccount(ctx, chain)
	if err != nil {
		return session{}, err
	}
	return a.submit(ctx, v, loginFields{Role: a.authRole, JWT: jwt})
}

func wantsSignedJWT(err error) bool {
	r, ok := refused(err)
	return ok && r.says("JWTs expire within", "does not allow gce inference")
}

func (a *access) signAsServiceAccount(ctx context.Context, chain *googleauth.Chain) (string, error) {
	token, err := chain.Token(ctx)
	if err != nil {
		return "", err
	}
	account := cmp.Or(chain.Email(), token.Subject)
	if !strings.HasSuffix(account, ".gserviceaccount.com") {
		return "", fault.New(fault.LoginRequired, "--auth gcp needs a service account, and "+chain.Origin+" names none",
			"set GOOGLE_IMPERSONATE_SERVICE_ACCOUNT to one that the role is bound to")
	}
	claims, err := json.Marshal(struct {
		Audience string `json:"aud"`
		Subject  string `json:"sub"`
		Expires  int64  `json:"exp"`
	}{"vault/" + a.authRole, account, time.Now().Add(googleJWTLife).Unix()})
	if err != nil {
		return "", err
	}
	return chain.SignJWT(ctx, token, account, claims)
}
