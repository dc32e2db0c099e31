// Package provider is the Terraform provider. It fetches no credential: it tells
// a run where the plugin and the gateway are, and fails the run if they could not
// serve it.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/kube-cred/kube-cred/internal/version"
)

// Serve answers Terraform until it is done with this process.
func Serve(ctx context.Context) error {
	p := kubecred{exec: new(execResource)}
	defer p.exec.endAll() // Terraform closes no resource in a run that has failed
	return providerserver.Serve(ctx, func() framework.Provider { return p }, providerserver.ServeOpts{Address: "registry.terraform.io/kube-cred/kubecred"})
}

type kubecred struct{ exec *execResource }

func (kubecred) Metadata(_ context.Context, _ framework.MetadataRequest, resp *framework.MetadataResponse) {
	resp.TypeName, resp.Version = "kubecred", version.String()
}

func (kubecred) Schema(_ context.Context, _ framework.SchemaRequest, resp *framework.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "Brings kube-cred, a Kubernetes credential plugin, to wherever Terraform runs. It has no settings."}
}

func (kubecred) Configure(context.Context, framework.ConfigureRequest, *framework.ConfigureResponse) {
}

func (kubecred) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (kubecred) Resources(context.Context) []func() resource.Resource { return nil }

func (p kubecred) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return p.exec }}
}
