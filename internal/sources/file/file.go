// Package file serves the credential in another kubeconfig, such as the one
// that k3s or kind writes.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Definition describes the source.
func Definition() sources.Definition {
	return sources.Definition{
		Name:    "file",
		Summary: "The credential in another kubeconfig, read again when it changes",
		Examples: []string{
			"kube-cred file --path /etc/rancher/k3s/k3s.yaml",
			"kube-cred run file --path k3s.yaml --kubernetes-version 1.34 --gateway -- terraform apply",
		},
		New:            func() sources.Source { return &source{} },
		StoresEndpoint: true,
	}
}

type source struct{ path, context string }

func (s *source) Flags(flags *pflag.FlagSet) {
	sources.PathVar(flags, &s.path, "path", "the kubeconfig `file`, which need not exist yet")
	flags.StringVar(&s.context, "context", "", "the `name` of the context to use (default: its current one)")
	sources.Mark(flags, sources.AnnotationLabel, "path")
	sources.Require(flags, "path")
}

func (s *source) Validate() error { return nil }

func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	identity := sources.Identity{Issue: sources.Inputs{Offline: true}, IssueFindsEndpoint: true, Origin: s.path, Location: strings.TrimSpace(s.path + " " + s.context)}
	identity.Supplied = sources.Supplied{What: "the credential in " + s.path, HowToEnd: "remove it there, and end it at its cluster"}
	identity.Issue.Add("file", s.path, s.context)
	// Issue reports the error; here only the contents that led to it matter.
	_, _ = s.extract(func(path string) ([]byte, error) {
		data, err := c.ReadFile(path)
		identity.Issue.Add(string(data))
		return data, err
	})
	return identity, nil
}

func (s *source) Issue(_ context.Context, c *caller.Caller, _ sources.Login) (kube.Credential, error) {
	return s.extract(c.ReadFile)
}

func (s *source) extract(read func(path string) ([]byte, error)) (kube.Credential, error) {
	data, err := read(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return kube.Credential{}, fault.New(fault.NotFound, "the kubeconfig "+s.path+" does not exist", "create the cluster that writes it, or correct --path")
	case errors.Is(err, fs.ErrPermission):
		return kube.Credential{}, fault.Wrap(fault.Refused, err, "cannot read the kubeconfig", "make it readable by this user (k3s: --write-kubeconfig-mode)")
	case err != nil:
		return kube.Credential{}, fault.Wrap(fault.Usage, err, "cannot read the kubeconfig", "correct --path")
	}
	credential, err := kubeconfig.Extract(data, s.context, func(path string) ([]byte, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(s.path), path)
		}
		return read(path)
	})
	if err != nil {
		return credential, fmt.Errorf("%s: %w", s.path, err)
	}
	return credential, nil
}
