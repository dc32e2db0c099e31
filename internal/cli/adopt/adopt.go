// Package adopt switches a kubeconfig's users from other tools to kube-cred, and back.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Options say what to do with a file.
type Options struct {
	Sources []sources.Definition
	// Check says whether kube-cred accepts a command line.
	Check func(args []string) error
	// Program is kube-cred's path, for users that did not depend on PATH.
	Program string
	// SecretDir is where secrets move to.
	SecretDir string
	// Only, unless nil, has the users that may be changed.
	Only map[string]bool
	// Approve, if set, has the last word on each user that could be switched.
	Approve func(name string, user *api.AuthInfo) error
	// Wrap also takes the plugins that no source can replace.
	Wrap   bool
	DryRun bool
}

// Outcome is what became of one user.
type Outcome struct {
	User string
	// LeftBecause is set if the user was left alone, and Changes if not.
	LeftBecause error
	Changes     []Change
	// Note is what a changed user must know or do, if anything.
	Note string
}

// Report is what became of a file.
type Report struct {
	Users []Outcome
	// Backup is the copy of the original, if one was made.
	Backup string
}

var errNotChosen = errors.New("it is not the user of a context named with --kube-context")

// File points a kubeconfig's users at kube-cred.
func (o Options) File(ctx context.Context, path string) (report Report, err error) {
	var secrets []secretFile
	change := func(d *kubeconfig.Document) error {
		report, secrets = Report{}, nil
		for _, name := range d.UserNames() {
			before := d.User(name)
			plan, err := o.plan(path, name, before)
			if err == nil && o.Approve != nil {
				err = o.Approve(name, before)
			}
			if err != nil {
				report.Users = append(report.Users, Outcome{User: name, LeftBecause: err})
				continue
			}
			plan.apply(d, name)
			secrets = append(secrets, plan.secrets...)
			report.Users = append(report.Users, Outcome{User: name, Changes: changes(before, d.User(name), plan.shownArgs(before)), Note: plan.note})
		}
		return nil
	}
	if o.DryRun {
		err = kubeconfig.Rehearse(path, change)
		return report, err
	}
	err = kubeconfig.Edit(ctx, path, change, func(old []byte) (err error) {
		if report.Backup, err = kubeconfig.BackUp(path, old); err != nil {
			return err
		}
		return saveSecrets(secrets)
	})
	return report, err
}

// plan is what a user is to run.
type plan struct {
	command  string
	args     []string
	secrets  []secretFile
	note     string
	timeout  time.Duration
	sessions sources.SessionNames
	// wrapped counts the words before the plugin's own arguments, if it is wrapped.
	wrapped int
}

func (p plan) apply(d *kubeconfig.Document, name string) {
	d.Switch(name, p.command, p.args)
	if _, has := timeoutOf(d.User(name)); !has && p.timeout > 0 {
		d.AddVariable(name, kubeconfig.Variable{Name: sources.TimeoutVariable, Value: p.timeout.String()})
	}
}

func (o Options) plan(path, name string, user *api.AuthInfo) (plan, error) {
	switch {
	case o.Only != nil && !o.Only[name]:
		return plan{}, errNotChosen
	case kubeconfig.RunsUs(user):
		return plan{}, errors.New("it already runs kube-cred")
	case user.Exec == nil && user.AuthProvider == nil:
		return plan{}, errors.New(withoutPlugin(user))
	case user.Exec != nil && user.AuthProvider != nil:
		return plan{}, errors.New("it has both exec and auth-provider, which kubectl refuses")
	case user.Exec != nil && user.Exec.Command == "":
		return plan{}, errors.New("its exec block has no command")
	case user.Exec != nil && sys.IsForeignProgram(kubeconfig.CommandPath(path, user.Exec.Command)):
		return plan{}, fmt.Errorf("%s is a Windows program, which reads the Windows profile and not this one", filepath.Base(user.Exec.Command))
	}
	p, err := o.converted(name, user)
	switch {
	case err == nil || user.Exec == nil:
	case !execcred.Supports(user.Exec.APIVersion):
	case o.Wrap:
		timeout, sessions := p.timeout, p.sessions
		p, err = wrapped(path, user.Exec), cmp.Or(checkStartable(path, user.Exec), checkEnv(user.Exec))
		p.timeout, p.sessions = timeout, sessions
	default:
		err = fmt.Errorf("%w; --wrap would cache its answers", err)
	}
	if p.command = kubeconfig.Command; user.Exec == nil || filepath.Base(user.Exec.Command) != user.Exec.Command {
		p.command = o.Program
	}
	return p, err
}

func withoutPlugin(user *api.AuthInfo) string {
	switch {
	case user.Token != "" || user.TokenFile != "":
		return "it has a token of its own, and runs no plugin"
	case len(user.ClientCertificateData) > 0 || user.ClientCertificate != "":
		return "it has a client certificate, and runs no plugin"
	}
	return "it runs no plugin"
}

func (o Options) converted(name string, user *api.AuthInfo) (plan, error) {
	conversion, err := o.conversion(user)
	if err != nil {
		return plan{}, err
	}
	p := plan{args: slices.Clone(conversion.Args), note: conversion.Note, timeout: conversion.Timeout, sessions: conversion.Sessions}
	if conversion.Loses != nil {
		return p, conversion.Loses
	}
	for _, secret := range conversion.Secrets {
		file := placeSecret(o.SecretDir, name, conversion.Args, secret)
		p.args, p.secrets = append(p.args, "--"+secret.Flag, file.path), append(p.secrets, file)
	}
	return p, o.Check(p.args)
}

func (o Options) conversion(user *api.AuthInfo) (*sources.Conversion, error) {
	var given sources.KubeconfigUser
	var tool string
	if user.Exec != nil {
		given = sources.KubeconfigUser{Program: programName(user.Exec.Command), Args: user.Exec.Args, Env: map[string]string{}, Shell: map[string]string{}}
		for _, pair := range os.Environ() {
			name, value, _ := strings.Cut(pair, "=")
			given.Shell[caller.VariableName(name)] = value
		}
		for _, variable := range user.Exec.Env {
			given.Env[caller.VariableName(variable.Name)] = variable.Value
		}
		tool = "what it runs, " + given.Program
	} else {
		given = sources.KubeconfigUser{Provider: user.AuthProvider.Name, ProviderConfig: user.AuthProvider.Config}
		tool = "its auth-provider, " + given.Provider
	}
	for _, source := range o.Sources {
		if source.Convert == nil {
			continue
		}
		if conversion, err := source.Convert(given); conversion != nil || err != nil {
			return conversion, err
		}
	}
	return nil, errors.New("no source replaces " + tool)
}
