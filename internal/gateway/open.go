package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/api/client"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// frozenAfter is how long a daemon may be silent before a held credential is used.
const frozenAfter = 3 * time.Second

// Request asks for a target's gateway.
type Request struct {
	// Client asks the daemon as the caller, for the target that Args name.
	Client client.Client
	Args   []string
	Target api.Description
	// Given are the settings of the command line, which win over the target's.
	Given api.GatewaySettings
	// Lookup is the first one's kind.
	Lookup api.AccessRequest
	Tell   func(message string)
}

// Options reads the schema and looks for the cluster. It does so now, while a
// plugin may still prompt and before a provider can hide the failure.
func (r Request) Options() (opts Options, err error) {
	c := r.Client.Caller()
	settings := mergeSettings(c, r.Target.Gateway, r.Given)
	opts = Options{Label: r.Target.Label, Tell: r.Tell}
	snapshot, err := loadSnapshot(settings, r.Tell)
	if err != nil {
		return opts, err
	}
	renderer := chart.Renderer{Caller: c, Values: settings.ChartValues, Set: settings.ChartSet}
	if snapshot != nil {
		renderer.KubernetesVersion = snapshot.Version
	}
	crds, err := schema.LoadCRDs(settings.CRDs, renderer, r.Tell)
	if err != nil {
		return opts, err
	}
	opts.Schema = schema.Shared(snapshot, crds)
	access, err := r.Client.Access(r.Args, r.Lookup)
	if err != nil && !fault.IsAbsent(err) {
		return opts, err
	}
	opts.Found, opts.Absence = access.Endpoint, err
	opts.Found.Namespace = cmp.Or(opts.Found.Namespace, r.Target.Namespace)
	nonInteractive, args := r.Client, r.Args
	nonInteractive.NonInteractive, nonInteractive.Daemon.OwnProgram = true, sys.SelfPath
	opts.StillHas = func(earlier api.Access) bool { return nonInteractive.StillHas(args, earlier) }
	opts.Access = func(req api.AccessRequest) (api.Access, error) {
		client := nonInteractive
		if req.Continued = !req.Fresh; req.Holds != "" {
			client.Daemon.Passive, client.Daemon.FirstReply = client.Daemon.Managed, frozenAfter
		}
		access, err := client.Access(args, req)
		if err == nil {
			access = client.WithKey(args, access)
		}
		return access, err
	}
	return opts, nil
}

// CheckSettings refuses those of a command line that contradict each other.
func CheckSettings(given api.GatewaySettings) error {
	switch {
	case slices.Contains(given.CRDs, ""):
		return fault.New(fault.Usage, "--crds is empty", "follow it with a file, a directory or a chart")
	case given.KubernetesVersion != "" && given.Schema != "":
		return fault.New(fault.Usage, "--kubernetes-version and --schema are both set", "keep one: each pins the gateway's schema")
	}
	return nil
}

func mergeSettings(c *caller.Caller, settings, given api.GatewaySettings) api.GatewaySettings {
	if given.KubernetesVersion != "" || given.Schema != "" {
		settings.KubernetesVersion, settings.Schema = given.KubernetesVersion, c.Path(given.Schema)
	}
	if len(given.CRDs) > 0 {
		settings.CRDs = absolute(c, given.CRDs)
	}
	if len(given.ChartValues) > 0 {
		settings.ChartValues = absolute(c, given.ChartValues)
	}
	if len(given.ChartSet) > 0 {
		settings.ChartSet = given.ChartSet
	}
	return settings
}

func absolute(c *caller.Caller, paths []string) (all []string) {
	for _, path := range paths {
		all = append(all, c.Path(path))
	}
	return all
}

func loadSnapshot(settings api.GatewaySettings, tell func(string)) (*schema.Snapshot, error) {
	switch {
	case settings.Schema != "":
		return schema.Load(settings.Schema)
	case settings.KubernetesVersion == "":
		return nil, nil
	}
	snapshot, note, err := schema.Builtin(settings.KubernetesVersion)
	if note != "" {
		tell(note)
	}
	return snapshot, err
}
