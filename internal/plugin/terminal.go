package plugin

import (
	"os"
	"strings"
	"syscall"
)

// Notify tells a person what the call is waiting for. It prints only to a
// terminal.
func Notify(message string) {
	if message != "" && isTerminal(syscall.Stderr) {
		_, _ = os.Stderr.WriteString("kube-cred: " + message + "\n")
	}
}

// MayLogIn reports whether a credential call may make a login on the spot. The
// client must not need the terminal itself, and the person must see the prompt.
func MayLogIn() bool {
	info := strings.ReplaceAll(os.Getenv("KUBERNETES_EXEC_INFO"), " ", "")
	return (info == "" || strings.Contains(info, `"interactive":true`)) && isTerminal(syscall.Stderr) && MayPrompt()
}
