package vault

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Login renews the previous token while Vault allows, and otherwise logs in.
// The old token is left to expire: revoking it would end the credentials that
// were issued with it, which clients may still hold.
func (a *access) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	if a.method == authAWS && req.Stage == 0 {
		return a.logInToAWS(ctx, c, req)
	}
	v, err := a.connect(c)
	if err != nil {
		return sources.Login{}, err
	}
	defer v.close()
	var previous *session
	if req.Previous != nil && req.Person == nil {
		if s, err := sessionOf(*req.Previous); err == nil {
			previous = &s
		}
	}
	var s session
	switch {
	case a.method == authToken:
		s, err = a.adoptToken(ctx, v, req.Parent, previous)
	case previous != nil:
		s, err = a.prolong(ctx, v, req, *previous)
	default:
		s, err = a.logIn(ctx, v, req, nil)
	}
	if err != nil {
		return sources.Login{}, err
	}
	return s.login()
}

func (a *access) prolong(ctx context.Context, v *connection, req sources.LoginRequest, previous session) (session, error) {
	renewed, err := previous.renew(ctx, v)
	r, wasRefused := refused(err)
	switch dead := wasRefused && r.deadToken(); {
	case dead && (previous.Last || req.RenewOnly):
		return session{}, r.as(fault.LoginRequired, a.lastLoginHint()).Of(fault.EndedLogin)
	case dead:
		fresh, err := a.logIn(ctx, v, req, &previous)
		if err != nil && !fault.IsOutage(err) {
			err = fault.From(err).Of(fault.EndedLogin)
		}
		return fresh, err
	case err != nil:
		return session{}, explain(err, "")
	case renewed.Renewable || renewed.Last:
		return renewed, nil
	case req.RenewOnly:
		return session{}, fault.New(fault.Unavailable, "the Vault login cannot be renewed again, and its secret cannot be read", a.lastLoginHint())
	}
	fresh, err := a.logIn(ctx, v, req, &previous)
	if err != nil && !fault.IsOutage(err) && (fault.From(err).Final || !previous.Unrepeatable || renewed.Expires.Sub(previous.Expires) > time.Second) {
		// The JWT has expired or the secret id is spent, but the token lives on.
		// Only when nothing else could replace it is a failure worth more tries.
		renewed.Last = fault.From(err).Final
		return renewed, nil
	}
	return fresh, err
}

func (a *access) lastLoginHint() string {
	if a.needsPerson() {
		return fault.LoginHint
	}
	return newSecretIDHint
}

func (a *access) logIn(ctx context.Context, v *connection, req sources.LoginRequest, previous *session) (session, error) {
	switch a.method {
	case authKubernetes, authJWT:
		return a.logInWithJWT(ctx, v)
	case authAppRole:
		return a.logInWithAppRole(ctx, v, previous)
	case authAWS:
		return a.logInWithAWS(ctx, v, req.Parent)
	case authGCP:
		return a.logInWithGoogle(ctx, v)
	case authOIDC:
		return a.logInWithBrowser(ctx, v, req.Person)
	case authUserpass, authLDAP:
		return a.logInWithPassword(ctx, v, req.Person)
	default:
		return a.submit(ctx, v, loginFields{Name: a.authRole})
	}
}

// loginFields is the body of a login. Each method uses a few.
type loginFields struct {
	Role string `json:"role,omitempty"`
	JWT  string `json:"jwt,omitempty"`
	// Name is the cert method's word for the role.
	Name     string `json:"name,omitempty"`
	RoleID   string `json:"role_id,omitempty"`
	SecretID string `json:"secret_id,omitempty"`
	// The aws method takes a signed request. Vault wants these bytes in base64.
	IAMMethod  string `json:"iam_http_request_method,omitempty"`
	IAMURL     []byte `json:"iam_request_url,omitempty"`
	IAMHeaders []byte `json:"iam_request_headers,omitempty"`
	IAMBody    []byte `json:"iam_request_body,omitempty"`
}

func (a *access) submit(ctx context.Context, v *connection, fields loginFields) (session, error) {
	s, err := a.exchange(ctx, v, fields)
	return s, a.loginFailure(err)
}

// exchange is submit with any [*refusal] left unexplained.
func (a *access) exchange(ctx context.Context, v *connection, fields loginFields) (session, error) {
	v.hide(fields.JWT, fields.SecretID)
	start := time.Now()
	secret, err := write(ctx, v, a.mount()+"/login", fields)
	if err != nil {
		return session{}, err
	}
	return a.newSession(start, secret.Auth)
}

func (a *access) newSession(start time.Time, auth *grant) (session, error) {
	switch {
	case auth != nil && auth.MFARequirement != nil:
		return session{}, fault.New(fault.Refused, "Vault wants a second factor for logins at "+a.mount(), "run `vault login`, and use its token with --auth token")
	case auth == nil || auth.ClientToken == "":
		return session{}, incomplete(a.mount(), "token")
	}
	return session{
		Token: auth.ClientToken, Accessor: auth.Accessor, Subject: a.subject(),
		Expires: after(start, auth.LeaseDuration), Life: auth.LeaseDuration, Renewable: auth.Renewable,
		Counted: auth.NumUses != 0, SeesItself: slices.Contains(auth.Policies, "default"),
	}, nil
}

func (a *access) loginFailure(err error) error {
	r, ok := refused(err)
	switch {
	case !ok:
		return err
	case !r.own:
		return r.plain("")
	case a.method == authAppRole && !r.outage():
		return appRoleRefused(r)
	case r.unknownRole():
		return r.as(fault.NotFound, "check --auth-role and --auth-mount")
	case r.says("missing role"):
		return r.as(fault.Usage, "give --auth-role, since "+a.mount()+" has no default role")
	case r.says("error making request"):
		return r.as(fault.Unavailable, "Vault cannot reach AWS: check the mount's sts_endpoint")
	case r.says("X-Vault-AWS-IAM-Server-ID"):
		return r.as(fault.Refused, "set --aws-server-id to the mount's iam_server_id_header_value")
	case r.says("scoped to a valid region"):
		return r.as(fault.Refused, "set --aws-region to the mount's sts_region")
	case r.says("is expired", "has expired"):
		return r.as(fault.LoginRequired, "supply a new one; a JWT from --jwt-file or --jwt-github is read again for each login")
	case r.is(http.StatusForbidden) && r.reason == "permission denied":
		return r.as(fault.Refused, "check --auth-mount (`vault auth list`) and the Vault namespace, then what the role is bound to")
	}
	return r.plain("compare this identity with what the role is bound to")
}
