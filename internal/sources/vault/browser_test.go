package vault_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// visitor is a person who does this with the login page.
type visitor func(page string) error

func (visitor) Ask(context.Context, string) (string, error) {
	return "", errors.New("unexpected prompt")
}

func (v visitor) Visit(_ context.Context, page string) error { return v(page) }

func TestBrowserLogin(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	browser := v.EnableBrowserLogin(t, reader)
	sh := newShell(t, "VAULT_ADDR="+v.Addr)
	tg := sh.target(readStored + " --auth oidc")
	// returning approves the login, and then opens each edit of the callback.
	returning := func(edits ...*strings.Replacer) sources.LoginRequest {
		return sources.LoginRequest{Person: visitor(func(page string) error {
			callback, err := browser.Approve(page)
			noError(t, err)
			for i, edit := range edits {
				status, err := browser.Open(edit.Replace(callback))
				noError(t, err)
				if last := i == len(edits)-1; last != (status == http.StatusOK) {
					t.Errorf("callback %d got %d", i, status)
				}
			}
			return nil
		})}
	}

	tg.fails(fault.LoginRequired, "kube-cred login")
	login, err := tg.login(returning(strings.NewReplacer("state=", "state=stale"), strings.NewReplacer()))
	noError(t, err)
	tg.mustIssue(login)
	if id := tg.identity(); !id.NeedsPerson || !login.Unrepeatable || len(id.Logins[0].Secrets()) != 0 {
		t.Error("the login must need a person, be unrepeatable and stay in memory")
	}
	if files, _ := os.ReadDir(sh.home); len(files) != 0 {
		t.Errorf("the login wrote %v", files)
	}

	renewed := tg.mustLogin(&login)
	wantLife(t, renewed.Expires, time.Hour)
	if !renewed.Unrepeatable || !renewed.Expires.After(login.Expires) {
		t.Error("the login was not renewed unaided")
	}
	v.Write(t, "auth/token/revoke", fields{"token": tokenOf(t, login)})
	_, err = tg.login(sources.LoginRequest{Previous: &renewed})
	wantFault(t, err, fault.LoginRequired, "kube-cred login")

	_, err = tg.login(returning(strings.NewReplacer("code=", "error=access_denied&was=")))
	wantFault(t, err, fault.Refused, "access_denied")
	_, err = sh.target(readStored + " --auth oidc --auth-role absent").login(returning())
	wantFault(t, err, fault.NotFound, "--auth-role")
	v.Write(t, "auth/oidc/role/elsewhere", fields{"user_claim": "sub", "allowed_redirect_uris": v.Addr + "/ui"})
	_, err = sh.target(readStored + " --auth oidc --auth-role elsewhere").login(returning())
	wantFault(t, err, fault.Refused, "allowed_redirect_uris")

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, err = tg.source.(sources.Authenticator).Login(ctx, sh.caller(), sources.LoginRequest{Person: visitor(func(string) error {
		_, err := tg.login(returning())
		wantFault(t, err, fault.Other, "port 8250")
		giveUp()
		return nil
	})})
	wantFault(t, err, fault.LoginRequired, "not finished")
}
