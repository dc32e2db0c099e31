package cli

import (
	"strconv"

	"github.com/kube-cred/kube-cred/internal/target"
)

func getCommand() command {
	return command{
		name: "get", operands: "NAME [flags]", summary: "Print a named target's credential",
		about: `It prints one ExecCredential, in the version that KUBERNETES_EXEC_INFO asks for.
This form works with a personal daemon and with a sidecar. With a personal
daemon, a source's flags after the name replace the target's own settings.`,
		examples:    []string{"kube-cred get prod", "kube-cred get prod --token-only"},
		takesTarget: true,
		define: withoutFlags(func(s *session, args []string) error {
			ref, err := target.ParseRef(args)
			if err != nil {
				return err
			}
			ref.Config = s.config
			var printed string
			if ref.GatewayPort != 0 {
				printed, err = s.client.Daemon.AskGateway(strconv.Itoa(int(ref.GatewayPort)), ref.Args())
			} else {
				printed, err = s.getAsking(ref)
			}
			s.stdout.printf("%s", printed)
			return err
		}),
	}
}
