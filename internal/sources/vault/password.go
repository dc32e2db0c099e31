package vault

import (
	"context"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

func (a *access) takesPassword() bool { return a.method == authUserpass || a.method == authLDAP }

func (a *access) needsPerson() bool { return a.takesPassword() || a.method == authOIDC }

func checkUsername(name string) error {
	if strings.Contains(name, "/") || checkPath("", name) != nil {
		return usage("the username holds a slash or a control character, or is only dots", "give the name alone, and the method's path with --auth-mount")
	}
	return nil
}

// logInWithPassword sends the password once and does not keep it, so the login
// ends when Vault will renew it no further.
func (a *access) logInWithPassword(ctx context.Context, v *connection, person sources.Person) (s session, err error) {
	if person == nil {
		return s, fault.New(fault.LoginRequired, "the Vault login at "+a.mount()+" needs a password", a.lastLoginHint()).Of(fault.InteractiveLogin)
	}
	name, place := a.username, " at "+v.address.Host+" ("+a.mount()+")"
	if name == "" {
		if name, err = person.Ask(ctx, "Username"+place); err != nil {
			return s, err
		}
		if err := checkUsername(name); err != nil {
			return s, err
		}
	}
	password, err := person.AskSecret(ctx, "Password for "+name+place)
	if err != nil {
		return s, err
	}
	v.hide(password)
	start := time.Now()
	secret, err := write(ctx, v, a.mount()+"/login/"+name, struct {
		Password string `json:"password"`
	}{password})
	if r, ok := refused(err); ok && r.own && !r.outage() {
		return s, r.as(fault.Refused, "check the username, the password and --auth-mount; by default, five failures lock a user out for 15 minutes")
	} else if err != nil {
		return s, a.loginFailure(err)
	}
	s, err = a.newSession(start, secret.Auth)
	s.Subject, s.Unrepeatable, s.Last = name+" at "+a.mount(), true, true
	return s, err
}
