package cli

import (
	"os"
	"slices"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
)

// runThroughGateways runs the command with one gateway for each target.
func (s *session) runThroughGateways(targets []describedTarget, given api.GatewaySettings, commandLine []string) (status int, err error) {
	var gateways []*gateway.Private
	var entries []kubeconfig.Entry
	for _, t := range targets {
		g, err := s.startGateway(t, given)
		if err != nil {
			return 0, err
		}
		defer g.Close()
		gateways = append(gateways, g)
		entries = append(entries, kubeconfig.Entry{Name: t.contextName(), Endpoint: g.Endpoint, Token: g.Token})
	}
	status, signalled, err := s.runWith(entries, commandLine)
	if err != nil {
		return 0, err
	}
	for _, g := range gateways {
		if warning := g.Replaced(); warning != nil {
			s.stderr.printf("%s", warning.Report())
		}
	}
	releasesUnread := slices.ContainsFunc(gateways, (*gateway.Private).ReleasesUnread)
	if status == 0 && !releasesUnread {
		return 0, nil
	}
	for i, g := range gateways {
		refusals := g.Refusals()
		if hint := g.UndeclaredHint(); hint != nil && status == 1 && !signalled && len(refusals) == 0 {
			s.stderr.printf("%s", hint.Report())
		}
		for _, refusal := range refusals {
			if fault.IsAbsent(refusal) {
				s.stderr.printf("%s", refusal.Report())
			} else {
				s.printHidden(targets[i].Label, refusal)
			}
		}
	}
	if releasesUnread { // Terraform may well have reported success
		s.stderr.printf("%s", fault.New(fault.Other, "warning: the helm provider could not read from the cluster, so it took any release that it was refreshing to be gone",
			"discard any plan that this run saved; if a release has left the state, `terraform import` brings it back").Report())
	}
	return status, nil
}

func (s *session) startGateway(t describedTarget, given api.GatewaySettings) (*gateway.Private, error) {
	// Requests tell at the same time, so each gets a writer of its own.
	tell := func(message string) { newOutput(s.stderr.file).note("%s", message) }
	opts, err := withLoginPrompt(s, t.ref, gateway.Request{Client: s.client, Args: t.args, Target: t.Description, Given: given, Lookup: api.FreshAccess, Tell: tell}.Options)
	if err != nil {
		return nil, err
	}
	if opts.Absence != nil {
		s.stderr.note("%s has no cluster yet: %v", t.Label, opts.Absence)
	}
	return gateway.Start(opts)
}

// gatewayCacheEnv keeps kubectl's discovery cache in dir. It is filed by port,
// and a later run may get the same port for another cluster.
func gatewayCacheEnv(entries []kubeconfig.Entry, dir string) []string {
	if entries[0].Token == "" || os.Getenv("KUBECACHEDIR") != "" {
		return nil
	}
	return []string{"KUBECACHEDIR=" + dir}
}
