package worker

import (
	"fmt"
	"os"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// processVariables are what Go itself reads, for any library.
var processVariables = append([]string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	"RES_OPTIONS", "LOCALDOMAIN", "HOSTALIASES", "LD_LIBRARY_PATH", "GODEBUG", "GORACE", "GOCOVERDIR",
}, caller.SystemVariables...)

// Environment is what a worker process is started with.
type Environment struct {
	variables []string
	dir       string
	// roots tells the versions of a CA file apart, as a process reads it once.
	roots sys.Stamp
}

// EnvironmentFor returns the one in which an identity's steps run as the caller's own would.
func EnvironmentFor(c *caller.Caller, identity *sources.Identity) Environment {
	roots := c.Path(c.Getenv("SSL_CERT_FILE"))
	env := Environment{dir: "/", roots: sys.StampOf(roots)}
	if identity.OwnProcess {
		env.variables = c.ProgramEnv(identity.LibraryEnv...)
		if c.Exists(c.Path(".") + "/.") {
			env.dir = c.Path(".")
		}
		return env
	}
	env.variables = append([]string{"SSL_CERT_FILE=" + roots, "SSL_CERT_DIR=" + c.Path(c.Getenv("SSL_CERT_DIR"))}, identity.LibraryEnv...)
	for _, name := range processVariables {
		if value, ok := c.LookupEnv(name); ok {
			env.variables = append(env.variables, name+"="+value)
		}
	}
	return env
}

func (e Environment) key() string { return fmt.Sprintf("%q %q %v", e.variables, e.dir, e.roots) }

// Enter makes this process one with that environment, for a step that has to
// run here. It returns the way back.
func (e Environment) Enter() (leave func()) {
	set := func(pairs []string) {
		os.Clearenv()
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			_ = os.Setenv(name, value) // it came from an environment
		}
	}
	before := os.Environ()
	set(e.variables)
	return func() { set(before) }
}
