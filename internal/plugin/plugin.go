// Package plugin is the whole of kube-cred: it hands a credential call to the
// daemon unparsed and prints the answer. For any other command it replaces
// itself with kube-credd.
package plugin

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// Main runs kube-cred with these arguments and returns its exit status.
func Main(args []string) int {
	err := run(args)
	if err == nil {
		return 0
	}
	failure := fault.From(err)
	_, _ = os.Stderr.WriteString(failure.Report())
	return int(failure.Code)
}

func run(args []string) error {
	if !asksForCredential(args) || NoDaemon() {
		return becomeDaemonProgram(args)
	}
	client, err := NewClient()
	if err != nil {
		return err
	}
	output, err := client.Call(NewRequest(ipc.OpGet, args))
	if errors.Is(err, ErrCannotListen) {
		return becomeDaemonProgram(args) // which fetches without a daemon
	}
	if err == nil {
		_, err = os.Stdout.WriteString(output)
	}
	return err
}

// NoDaemon reports whether KUBE_CRED_NO_DAEMON is on.
func NoDaemon() bool {
	switch os.Getenv("KUBE_CRED_NO_DAEMON") {
	case "", "0", "false":
		return false
	}
	return true
}

// asksForCredential may err towards no: kube-credd serves those calls too.
func asksForCredential(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return false
	}
	for len(args) > 0 {
		switch word := args[0]; {
		case word == "--config" && len(args) > 1:
			args = args[2:]
		case word == "--token-only" || strings.HasPrefix(word, "--config="):
			args = args[1:]
		case strings.HasPrefix(word, "-"): // the AWS CLI's flags come first
			return slices.Contains(args, "get-token")
		default:
			return word == "get" || word == "eks" || word == "gke" || word == "file" || word == "exec" || strings.HasPrefix(word, "vault-")
		}
	}
	return false
}

func becomeDaemonProgram(args []string) error {
	path, err := FindProgram("kube-credd")
	if err != nil {
		return err
	}
	err = syscall.Exec(path, append([]string{"kube-cred"}, args...), os.Environ())
	return fault.Wrap(fault.NoDaemon, err, "cannot run "+path, "reinstall kube-cred")
}
