package aks

import (
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// azureCloud is the public cloud or a sovereign one.
type azureCloud struct {
	// authority and manager are Entra ID's and Resource Manager's URLs.
	authority, manager string
	// audience is what a token for Resource Manager names.
	audience string
}

// cloudNamed takes the names of kubelogin, the Azure CLI and the azurerm provider.
func cloudNamed(name string) (azureCloud, error) {
	switch strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(name), "azure"), "cloud") {
	case "", "public", "global", "canary":
		return azureCloud{"https://login.microsoftonline.com/", "https://management.azure.com", "https://management.core.windows.net/"}, nil
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod":
		return azureCloud{"https://login.microsoftonline.us/", "https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net/"}, nil
	case "china":
		return azureCloud{"https://login.chinacloudapi.cn/", "https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/"}, nil
	}
	return azureCloud{}, fault.New(fault.Usage, fmt.Sprintf("%q is not a cloud of Azure that kube-cred knows", suggest.Word(name)), "use AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
}
