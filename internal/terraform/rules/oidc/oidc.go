// Package oidc replaces kubectl oidc-login.
package oidc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources"
	source "github.com/kube-cred/kube-cred/internal/sources/oidc"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// Rule writes calls of oidc.
func Rule() rules.Rule {
	return rules.Rule{Source: "oidc", Programs: []string{"kubectl", "kubectl-oidc_login", "kubelogin"}, Recognises: namesAnIssuer, FromProgram: fromProgram}
}

// namesAnIssuer tells the plugin from Azure's, which has the same name, and from kubectl's others.
func namesAnIssuer(program tfconfig.Program) bool {
	return strings.Contains(program.Exec.Get("args").Follow().Source(), "--oidc-issuer-url")
}

// passedOn are the flags whose values the conversion copies without looking at them.
func passedOn() []string {
	return []string{"--oidc-issuer-url", "--oidc-client-id", "--oidc-client-secret", "--oidc-extra-scope", "--certificate-authority", "--token-cache-dir"}
}

// standIns are the expressions that pass through the conversion as marks.
type standIns map[string]tfconfig.Expr

var mark = regexp.MustCompile("\x00[0-9]+\x00")

func (s standIns) text(e tfconfig.Expr) (text string) {
	for _, piece := range e.Follow().Pieces() {
		constant, known := piece.Constant()
		if !known {
			constant = fmt.Sprintf("\x00%d\x00", len(s))
			s[constant] = piece
		}
		text += constant
	}
	return text
}

func (s standIns) expr(text string) tfconfig.Expr {
	if whole, ok := s[text]; ok {
		return whole
	}
	var parts []tfconfig.Expr
	marks := append(mark.FindAllString(text, -1), "")
	for i, literal := range mark.Split(text, -1) {
		parts = append(parts, tfconfig.String(literal), s[marks[i]])
	}
	return tfconfig.Join(parts...)
}

// fromProgram converts as `adopt` does, so that both share one login.
func fromProgram(program tfconfig.Program) (*tfconfig.Call, error) {
	exprs := standIns{}
	args, err := exprs.args(program)
	if err != nil {
		return nil, err
	}
	env, err := program.Env()
	if err != nil {
		return nil, err
	}
	user := sources.KubeconfigUser{Program: program.Name, Args: args, Env: map[string]string{}}
	if dir := env.Get("KUBECACHEDIR"); dir.IsSet() {
		user.Env["KUBECACHEDIR"] = exprs.text(dir)
	}
	converted, err := source.Definition().Convert(user)
	switch at := program.Exec.At; {
	case err != nil:
		return nil, at.Remarkf("%v", err)
	case converted == nil:
		return nil, at.Remarkf("its arguments are not those of `kubectl oidc-login get-token`")
	case len(converted.Secrets) > 0:
		flag := converted.Secrets[0].Flag
		return nil, at.Remarkf("one of its arguments has to move to a file, for --%s", flag).WithFix("write its exec block by hand: see `kube-cred help oidc`")
	}
	call := tfconfig.NewCall("oidc")
	for _, arg := range converted.Args[1:] {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		if hasValue {
			call.Add(name, exprs.expr(value))
		} else {
			call.Flags = append(call.Flags, tfconfig.Flag{Name: name})
		}
	}
	if converted.Note != "" {
		call.Caveats = append(call.Caveats, program.Exec.At.Remarkf("this login takes a person, and kube-cred does not prompt under Terraform").
			WithFix("run `kube-cred login` with the same arguments first"))
	}
	return call, nil
}

func (s standIns) args(program tfconfig.Program) (args []string, err error) {
	list, ok := program.Exec.Get("args").List()
	if !ok {
		return nil, program.Exec.At.Remarkf("its args are computed").WithFix("write the arguments out as a list")
	}
	previous := ""
	for _, item := range list {
		text := s.text(item)
		flag, _, joined := strings.Cut(text, "=")
		if mark.MatchString(text) && !slices.Contains(passedOn(), previous) && (!joined || !slices.Contains(passedOn(), flag)) {
			return nil, item.At.Remarkf("this argument is not a constant, and may decide how it logs in").WithFix("write it out")
		}
		args, previous = append(args, text), text
	}
	return args, nil
}
