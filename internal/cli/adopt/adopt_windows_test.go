package adopt

import "testing"

func systemCases(*testing.T) []userCase {
	return []userCase{
		{user: plugin("aws.exe eks get-token"), want: "kube-cred eks get-token"},
		{user: plugin("AWS.Cmd eks get-token"), want: "kube-cred eks get-token"},
		{user: plugin(`C:\Program+Files\sdk\GKE-gcloud-auth-plugin.EXE`), want: "/bin/kube-cred gke --credentials gcloud"},
		{user: plugin("C:/tools/kubelogin.exe get-token --login azurecli --server-id S"), want: "/bin/kube-cred aks --login=azurecli --server-id=S"},
		{user: plugin("kubectl.exe oidc-login get-token --oidc-issuer-url=https://a.test --oidc-client-id=C"), want: "kube-cred oidc --issuer=https://a.test --client-id=C --scopes=openid"},
		{user: plugin("aws-iam-authenticator.exe token -i C", "env: [{name: default_role, value: R}]"), want: "kube-cred eks --cluster-name C --role-arn R"},
		{user: plugin(`.\bin\token.cmd`), wrap: true, want: `/bin/kube-cred exec -- DIR\bin\token.cmd`},
		{user: plugin("aws.py eks get-token"), want: "no source replaces what it runs, aws.py"},
		{user: plugin(`C:\scoop\shims\Kube-Cred.exe get prod`), wrap: true, want: "it already runs kube-cred"},
		{user: gcp(`cmd-path: 'C:\Program Files\sdk\gcloud.cmd', cmd-args: config config-helper --format=json`), want: "/bin/kube-cred gke --credentials gcloud"},
	}
}
