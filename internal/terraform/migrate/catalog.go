package migrate

import (
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/rules/aws"
	"github.com/kube-cred/kube-cred/internal/terraform/rules/azure"
	"github.com/kube-cred/kube-cred/internal/terraform/rules/google"
	"github.com/kube-cred/kube-cred/internal/terraform/rules/oidc"
	"github.com/kube-cred/kube-cred/internal/terraform/rules/vault"
)

// Rules returns those of every provider.
func Rules() []rules.Rule {
	return []rules.Rule{vault.KubernetesRule(), vault.KVRule(), aws.Rule(), google.Rule(), azure.Rule(), oidc.Rule()}
}
