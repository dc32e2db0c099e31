package vault

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// minTokenTTL is set by Kubernetes. Vault finds out only after it has created
// an account and a binding, which it then leaves behind.
const minTokenTTL = 10 * time.Minute

// kubernetes is the source vault-kubernetes.
type kubernetes struct {
	access
	role, tokenNamespace, engineMount string
	ttl                               time.Duration
	audiences                         []string
	clusterRoleBinding                bool
}

func (k *kubernetes) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&k.role, "role", "", "`role` in the Kubernetes secrets engine")
	fs.StringVar(&k.tokenNamespace, "namespace", "", "Kubernetes `namespace` of the service account (default the role's, if it allows only one)")
	fs.StringVar(&k.engineMount, "mount", "kubernetes", "`path` of the engine")
	fs.DurationVar(&k.ttl, "ttl", 0, "the token's life, at least 10m (default the role's)")
	fs.StringSliceVar(&k.audiences, "audiences", nil, "the token's audiences, a `list` with commas (default the role's)")
	fs.BoolVar(&k.clusterRoleBinding, "cluster-role-binding", false, "bind a generated account in the whole cluster")
	sources.Mark(fs, sources.AnnotationLabel, "role")
	sources.Require(fs, "role")
	k.flags(fs)
}

func (k *kubernetes) Validate() error {
	if k.ttl != 0 && k.ttl < minTokenTTL {
		return usage(fmt.Sprintf("--ttl %s is less than Kubernetes allows", k.ttl), "give 10m or more")
	}
	return cmp.Or(checkRole(k.role), checkPath("--mount", k.engineMount), k.validate())
}

func (k *kubernetes) path() string { return trimSlashes(k.engineMount) + "/creds/" + k.role }

func (k *kubernetes) Identify(c *caller.Caller) (sources.Identity, error) {
	id, err := k.identify(c, kubernetesName, k.path(), k.tokenNamespace, ttlField(k.ttl), strings.Join(k.audiences, ","), strconv.FormatBool(k.clusterRoleBinding))
	id.Location = strings.TrimSpace(id.Location + " " + k.path() + " " + k.tokenNamespace)
	return id, err
}

func (k *kubernetes) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	return k.issue(ctx, c, login, k)
}

func (*kubernetes) capability() string { return "update" }

func (k *kubernetes) fetch(ctx context.Context, v *connection) (kube.Credential, error) {
	start := time.Now()
	secret, err := write(ctx, v, k.path(), struct {
		Namespace          string   `json:"kubernetes_namespace,omitempty"`
		TTL                string   `json:"ttl,omitempty"`
		Audiences          []string `json:"audiences,omitempty"`
		ClusterRoleBinding bool     `json:"cluster_role_binding,omitempty"`
	}{k.tokenNamespace, ttlField(k.ttl), k.audiences, k.clusterRoleBinding})
	if err != nil {
		return kube.Credential{}, kubernetesFailure(err)
	}
	token := secret.text("service_account_token")
	if token == "" {
		return kube.Credential{}, incomplete(k.path(), "service account token")
	}
	return kube.Credential{
		Token: token, Expires: after(start, secret.LeaseDuration), Lease: secret.LeaseID,
		Subject: "system:serviceaccount:" + secret.text("service_account_namespace") + ":" + secret.text("service_account_name"),
	}, nil
}

// kubernetesFailure picks out the cluster's own refusals. Vault passes them on
// as 500, but trying again would only leave more accounts behind.
func kubernetesFailure(err error) error {
	r, ok := refused(err)
	switch {
	case !ok:
	case r.says("less than 10 minutes"):
		return r.as(fault.Usage, "raise the role's token_default_ttl and token_max_ttl to 10m or more")
	case r.says("'kubernetes_namespace' is required"):
		return r.as(fault.Usage, "give --namespace")
	case r.outage() && r.says(`" not found`):
		return r.as(fault.NotFound, "create it in the cluster, or correct --namespace or the role")
	case r.outage() && r.says("is forbidden", "Unauthorized"):
		return r.as(fault.Refused, "the cluster refused Vault itself: check the engine's service_account_jwt and that account's rights")
	case r.outage() && r.says("dial tcp", "x509:"):
		return r.as(fault.Unavailable, "Vault cannot reach the cluster: check the engine's kubernetes_host and kubernetes_ca_cert")
	}
	return err
}
