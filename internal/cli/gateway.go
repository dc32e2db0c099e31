package cli

import (
	"cmp"
	"os"
	"slices"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
)

// runThroughGateways runs the command with one gateway for each target.
func (s *session) runThroughGateways(targets []described, given api.GatewaySettings, commandLine []string) (status int, err error) {
	var gateways []*gateway.Gateway
	var entries []kubeconfig.Entry
	for _, t := range targets {
		g, err := s.startGateway(t, laidOver(t.Gateway, given))
		if err != nil {
			return 0, err
		}
		defer g.Close()
		gateways = append(gateways, g)
		entries = append(entries, kubeconfig.Entry{Name: t.contextName(), Endpoint: g.Endpoint, Token: g.Token})
	}
	if status, err = s.runWith(entries, commandLine); err != nil {
		return 0, err
	}
	releasesUnread := slices.ContainsFunc(gateways, (*gateway.Gateway).ReleasesUnread)
	if status == 0 && !releasesUnread {
		return 0, nil
	}
	for i, g := range gateways {
		for _, refusal := range g.Refusals() {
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

// laidOver returns the config's settings with those of the command line on top.
func laidOver(settings, given api.GatewaySettings) api.GatewaySettings {
	if given.KubernetesVersion != "" || given.Schema != "" {
		settings.KubernetesVersion, settings.Schema = given.KubernetesVersion, absolutePath(given.Schema)
	}
	if len(given.CRDs) > 0 {
		settings.CRDs = nil
		for _, path := range given.CRDs {
			settings.CRDs = append(settings.CRDs, absolutePath(path))
		}
	}
	return settings
}

func (s *session) startGateway(t described, settings api.GatewaySettings) (g *gateway.Gateway, err error) {
	opts := gateway.Options{Label: t.Label}
	if opts.Pin, err = s.loadPin(settings); err != nil {
		return nil, err
	}
	if opts.CRDs, err = schema.LoadCRDs(settings.CRDs); err != nil {
		return nil, err
	}
	// Now, while a plugin may still prompt and before the command can hide a failure.
	access, err := s.client.Access(t.args, api.FreshAccess)
	if opts.Absent = fault.IsAbsent(err); opts.Absent {
		s.stderr.note("%s has no cluster yet: %v", t.Label, err)
	} else if err != nil {
		return nil, err
	}
	opts.Access = func(req api.AccessRequest, canDoWithout bool) (api.Access, error) {
		client := s.client
		client.Unattended, client.Daemon.Passive = true, canDoWithout && client.Daemon.Managed
		req.Continued = true
		return client.Access(t.args, req)
	}
	// Requests tell at the same time, so each gets a writer of its own.
	opts.Tell = func(message string) { newOutput(s.stderr.file).note("%s", message) }
	opts.Namespace = cmp.Or(access.Endpoint.Namespace, t.Namespace)
	return gateway.Start(opts)
}

func (s *session) loadPin(settings api.GatewaySettings) (*schema.Snapshot, error) {
	switch {
	case settings.Schema != "":
		return schema.Load(settings.Schema)
	case settings.KubernetesVersion == "":
		return nil, nil
	}
	pin, note, err := schema.Builtin(settings.KubernetesVersion)
	if note != "" {
		s.stderr.note("%s", note)
	}
	return pin, err
}

// gatewayCacheEnv keeps kubectl's discovery cache in dir. It is filed by port,
// and a later run may get the same port for another cluster.
func gatewayCacheEnv(entries []kubeconfig.Entry, dir string) []string {
	if entries[0].Token == "" || os.Getenv("KUBECACHEDIR") != "" {
		return nil
	}
	return []string{"KUBECACHEDIR=" + dir}
}
