// Package plugin is the whole of kube-cred: it hands a credential call to the
// daemon unparsed and prints the answer. For any other command it replaces
// itself with kube-credd.
package plugin

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// Main runs kube-cred with these arguments and returns its exit status.
func Main(args []string) int {
	err := run(args)
	if err == nil {
		return 0
	}
	runOf(args).NoteCall(err)
	failure := fault.From(err)
	_, _ = os.Stderr.WriteString(failure.Report())
	return int(failure.Code)
}

func run(args []string) error {
	word := firstWord(args)
	port, forGateway := GatewayPort(args)
	if !asksForCredential(word) || NoDaemon() && !forGateway {
		return becomeDaemonProgram(args)
	}
	daemon, err := FindDaemon()
	if err != nil {
		return err
	}
	var output string
	if forGateway {
		output, err = daemon.AskGateway(port, args)
	} else {
		// A mistyped command should neither wait for a sidecar nor start a daemon.
		daemon.Passive = word != "get" && (daemon.Managed || mayBeMistyped(args[slices.Index(args, word):]))
		output, err = daemon.Call(NewRequest(ipc.OpGet, args))
	}
	if errors.Is(err, ErrNotRunning) && !hasDaemonProgram() { // as in a job, where nothing else can wait
		daemon.Passive = false
		output, err = daemon.Call(NewRequest(ipc.OpGet, args))
	}
	if errors.Is(err, ErrCannotListen) && !forGateway || errors.Is(err, ErrNotRunning) || fault.IsAbout(err, fault.UnknownWord) && hasDaemonProgram() {
		return becomeDaemonProgram(args) // which can do without a daemon, wait for one, or say what was meant
	}
	if fault.IsAbout(err, fault.InteractiveLogin) && !forGateway && MayLogIn() {
		return becomeDaemonProgram(args) // which has the sources
	}
	if err == nil {
		_, err = os.Stdout.WriteString(output)
	}
	return err
}

// runOf returns the Terraform run that a failure of this call would count against.
func runOf(args []string) rundir.Dir {
	if !asksForCredential(firstWord(args)) {
		return ""
	}
	return rundir.Own()
}

// NoDaemon reports whether KUBE_CRED_NO_DAEMON is on.
func NoDaemon() bool { return IsOn(os.Getenv("KUBE_CRED_NO_DAEMON")) }

// IsOn reads the value of a variable that is a switch.
func IsOn(value string) bool {
	switch value {
	case "", "0", "false":
		return false
	}
	return true
}

// Commands are those that kube-credd runs. Any other word may name a source,
// which only the daemon knows.
var Commands = []string{
	"kubeconfig", "run", "terraform", "migrate", "adopt", "clusters", "login", "logout", "targets", "status", "doctor", "forget", "daemon", "gateway", "schema",
	"install", "version", "completion", "help",
}

// firstWord returns the command or source, or else the flag that stands in its
// place. It is empty for a call that wants help.
func firstWord(args []string) string {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return ""
	}
	for len(args) > 0 {
		switch word := args[0]; {
		case word == "--config" && len(args) > 1:
			args = args[2:]
		case word == "--token-only" || strings.HasPrefix(word, "--config="):
			args = args[1:]
		default:
			return word
		}
	}
	return ""
}

// asksForCredential may err towards no: kube-credd serves those calls too.
func asksForCredential(word string) bool {
	return word != "" && word != "--version" && !strings.HasPrefix(word, "__") && !slices.Contains(Commands, word)
}

// mayBeMistyped reports whether no client made the call, and no setting follows its
// first word. It may err towards yes: kube-credd then starts the daemon.
func mayBeMistyped(args []string) bool {
	if !strings.HasPrefix(args[0], "-") {
		args = args[1:]
	}
	hasSetting := len(args) > 0 && strings.HasPrefix(args[0], "--") && (len(args) > 1 || strings.Contains(args[0], "="))
	return !hasSetting && os.Getenv("KUBERNETES_EXEC_INFO") == ""
}

func hasDaemonProgram() bool {
	_, err := FindProgram("kube-credd")
	return err == nil
}

func becomeDaemonProgram(args []string) error {
	path, err := FindProgram("kube-credd")
	if err != nil {
		return err
	}
	name := "kube-cred"
	if dir := runOf(args); dir != "" {
		name = dir.Command()
	}
	err = become(path, append([]string{name}, args...))
	return fault.Wrap(fault.NoDaemon, err, "cannot run "+path, "reinstall kube-cred")
}
