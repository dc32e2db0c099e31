package provider

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// runKey is where Terraform keeps the run's directory between Open and Close.
const runKey = "run"

// execResource is kubecred_exec. Each instance that Terraform opens is a run.
type execResource struct {
	mu   sync.Mutex
	open map[rundir.Dir]*run
}

type execResult struct {
	Command     string      `tfsdk:"command"`
	GatewayHost string      `tfsdk:"gateway_host"`
	GatewayPort types.Int64 `tfsdk:"gateway_port"`
	GatewayCA   string      `tfsdk:"gateway_ca"`
}

func (*execResource) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_exec"
}

// Schema has no argument, since OpenTofu puts off opening a resource that refers to a pending change.
func (*execResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "What an exec block needs to call kube-cred. Closing it fails the run if a credential call failed, or the gateway could not serve a read of the helm provider.",
		Attributes: map[string]schema.Attribute{
			"command":      schema.StringAttribute{Computed: true, Description: "The path of kube-cred for this run, for the exec block's `command`."},
			"gateway_host": schema.StringAttribute{Computed: true, Description: "The gateway's address. Add `/cluster/NAME` to make a provider's `host`."},
			"gateway_port": schema.Int64Attribute{Computed: true, Description: "The gateway's port, for `--gateway-port`. It is null while KUBE_CONFIG_PATHS is set."},
			"gateway_ca":   schema.StringAttribute{Computed: true, Description: "The gateway's CA as PEM, for `cluster_ca_certificate`."},
		},
	}
}

func (e *execResource) Open(ctx context.Context, _ ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	r, err := beginRun()
	if err != nil {
		resp.Diagnostics.AddError("kube-cred cannot serve this run", strings.TrimSpace(fault.From(err).Report()))
		return
	}
	e.keep(r)
	result := execResult{r.dir.Command(), "https://" + gatewayAddress(r.gateway.port), types.Int64Value(int64(r.gateway.port)), r.gateway.ca}
	// No setting shuts this variable out of helm 3, which would then forget its releases
	// without a call that we could see. A null stops only the blocks that use the gateway.
	if os.Getenv("KUBE_CONFIG_PATHS") != "" {
		result.GatewayPort = types.Int64Null()
		resp.Diagnostics.AddWarning("KUBE_CONFIG_PATHS is set, so gateway_port is null",
			"That variable wins over the helm provider's exec block. Unset it, or name one file in KUBE_CONFIG_PATH.")
	}
	dir, _ := json.Marshal(r.dir) // a string always encodes
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, runKey, dir)...)
	resp.Diagnostics.Append(resp.Result.Set(ctx, result)...)
}

func (e *execResource) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	text, problems := req.Private.GetKey(ctx, runKey)
	resp.Diagnostics.Append(problems...)
	var dir rundir.Dir
	_ = json.Unmarshal(text, &dir) // no run has an empty name
	r := e.take(dir)
	if r == nil {
		resp.Diagnostics.AddError("kube-cred lost track of this run", "Terraform closed a kubecred_exec that this process has not opened. Run it again.")
		return
	}
	defer r.end()
	resp.Diagnostics.Append(r.verdict()...)
}

func (e *execResource) keep(r *run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		e.open = map[rundir.Dir]*run{}
	}
	e.open[r.dir] = r
}

func (e *execResource) take(dir rundir.Dir) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer delete(e.open, dir)
	return e.open[dir]
}

func (e *execResource) endAll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.open {
		r.end()
	}
	e.open = nil
}
