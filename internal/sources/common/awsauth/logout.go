package awsauth

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/sso"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// SavedLogins returns the login of each SSO session and portal that the config file names.
func SavedLogins(c *caller.Caller) (logins []*sources.SavedLogin) {
	files, err := readFiles(c, Options{})
	if err != nil {
		return nil // no call can use them either
	}
	add := func(role ssoRole) {
		if !slices.ContainsFunc(logins, func(known *sources.SavedLogin) bool { return known.Key == role.path() }) {
			logins = append(logins, role.savedLogin())
		}
	}
	for _, name := range files.profileNames() { // first, as a profile may say how to reach the portal
		cfg := *files
		cfg.selected = cfg.profile(name)
		first, _ := cfg.sso(cfg.selected)
		if role, ok := first.(ssoRole); ok {
			add(role)
		}
	}
	for _, name := range files.sectionNames("sso-session") {
		cfg := *files
		cfg.options.SSOSession, cfg.selected = name, cfg.profile("default")
		if role, err := cfg.ssoSession(); err == nil {
			add(role)
		}
	}
	return logins
}

// madeByCLI tells the CLI's logins from ours, whose files have the same members. The CLI
// also keeps its client's registration in a file of its own, and once kept it only there.
func (s ssoRole) madeByCLI() bool {
	dir := filepath.Dir(s.path())
	entries, _ := os.ReadDir(dir) // the login itself was read from there
	return s.token.ClientID == "" || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		var other ssoToken
		text, err := s.cfg.caller.ReadFile(filepath.Join(dir, entry.Name()))
		return err == nil && json.Unmarshal(text, &other) == nil && other.AccessToken == "" && other.ClientID == s.token.ClientID
	})
}

// logOut does what `aws sso logout` does, for this login alone.
func (s ssoRole) logOut(ctx context.Context) (unrevoked, err error) {
	client, token, unrevoked := s.portalAPI(ctx)
	if unrevoked == nil {
		if _, err := client.Logout(ctx, &sso.LogoutInput{AccessToken: &token}); err != nil {
			unrevoked = Failure("AWS SSO", "end the login", err, "sign out on the portal's page")
		}
	}
	if fault.Is(unrevoked, fault.LoginRequired) { // it has ended already
		unrevoked = nil
	}
	file, err := userfile.Lock(context.WithoutCancel(ctx), s.path(), userfile.Options{}) // or a refresh could bring it back
	if err == nil {
		defer file.Unlock()
		err = userfile.Remove(s.path())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unrevoked, fault.Wrap(fault.Other, err, "cannot remove the SSO login", "make "+filepath.Dir(s.path())+" writable")
	}
	return unrevoked, nil
}

// supplied is zero for an SSO login, of which its [sources.SavedLogin] tells.
func (ch *Chain) supplied() sources.Supplied {
	switch first := ch.first.(type) {
	case ssoRole:
		return sources.Supplied{}
	case static:
		return sources.Supplied{What: "the AWS keys from " + first.place, HowToEnd: "remove them there, or deactivate them in IAM"}
	case consoleLogin:
		return sources.Supplied{What: "the AWS CLI's login of profile " + first.profile, HowToEnd: "run `" + shell.Join("aws", "logout", "--profile", first.profile) + "`"}
	case process:
		return sources.Supplied{What: "whatever " + first.String() + " holds", HowToEnd: "log out of that program"}
	}
	return sources.Supplied{What: "the AWS identity from " + ch.first.String(), HowToEnd: "take the role away in IAM"}
}
