package tfwrite

import (
	"regexp"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// The provider by which `terraform init` installs kube-cred, and its one resource.
const (
	OwnProviderName   = "kubecred"
	OwnProviderSource = "kube-cred/kubecred"
	InstallerType     = "kubecred_exec"
	// InstallerVersion is the first Terraform with ephemeral resources. OpenTofu has them from 1.11.
	InstallerVersion = "1.10.0"
)

// Installer is the name of a kubecred_exec resource.
type Installer string

// DefaultInstaller is for a module that has none yet.
const DefaultInstaller Installer = "this"

var installerCommand = regexp.MustCompile(`^ephemeral\.` + InstallerType + `\.([\w-]+)\.command$`)

// InstallerOf returns the one that an exec block takes its command from, or "".
func InstallerOf(exec tfconfig.Body) Installer {
	if found := installerCommand.FindStringSubmatch(exec.Get("command").Follow().Source()); found != nil {
		return Installer(found[1])
	}
	return ""
}

// Address is the resource's.
func (i Installer) Address() tfconfig.Address {
	return tfconfig.Address{Kind: tfconfig.Ephemeral, Type: InstallerType, Name: string(i)}
}

// Attribute returns a reference to one of the resource's.
func (i Installer) Attribute(name string) tfconfig.Expr {
	return tfconfig.Compose(i.Address().String() + "." + name)
}

// Port is the gateway's. It is joined, since a null then stops the plan, which
// is how the provider refuses a run under KUBE_CONFIG_PATHS.
func (i Installer) Port() tfconfig.Flag {
	return tfconfig.Flag{Name: "gateway-port", Value: i.Attribute("gateway_port"), Joined: true}
}

// Block declares the resource.
func (i Installer) Block() string {
	return "# Gives the kube-cred that `terraform init` installed.\nephemeral " + quote(InstallerType) + " " + quote(string(i)) + " {}"
}

// Requirement returns the provider's entry for required_providers.
func Requirement(source string) string {
	return Format(OwnProviderName + " = {\nsource = " + quote(source) + "\n}")
}

// Requirements returns a terraform block with only that entry.
func Requirements(source string) string {
	return Format("terraform {\nrequired_providers {\n" + Requirement(source) + "\n}\n}")
}

// UnguardedShield keeps KUBE_INSECURE and KUBE_PROXY_URL from failing helm 3
// before it makes a call that the provider would see.
func UnguardedShield() []tfconfig.Setting {
	return []tfconfig.Setting{{Name: "insecure", Value: tfconfig.Compose("false")}, {Name: "proxy_url", Value: tfconfig.String("")}}
}
