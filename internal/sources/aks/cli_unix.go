//go:build unix

package aks

import (
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const libraryRunsCLI = true

func (who *principal) cliCredential(*caller.Caller) (azcore.TokenCredential, error) {
	if who.tenant != "" {
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: who.tenant})
	}
	// Named, so that a switch meanwhile cannot give another's token.
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{Subscription: who.cli.ID})
}
