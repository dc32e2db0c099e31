package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// stopAnswerWait is far more than a daemon that runs at all needs.
const stopAnswerWait = 3 * time.Second

func daemonCommand() command {
	verbs := []string{"start", "stop", "status", "wait"}
	return command{
		name: "daemon", operands: "start | stop | status | wait", summary: "Start, stop or check the daemon",
		about: `A personal daemon starts and ends by itself, so these are seldom needed. stop
returns once the daemon is gone. status exits 3 if none runs. wait is the
readiness check: it waits up to KUBE_CRED_TIMEOUT, and starts nothing.`,
		examples: []string{"kube-cred daemon status", "kube-cred daemon stop"},
		words:    verbs,
		define: func(flags *pflag.FlagSet) action {
			asJSON := flags.Bool("json", false, "with start or status, print JSON")
			return func(s *session, args []string) error {
				if len(args) != 1 {
					return usageError("daemon needs one of start, stop, status and wait", "daemon")
				}
				s.client.Daemon.Passive = args[0] != "start"
				switch args[0] {
				case "start", "status":
					return s.printDaemon(*asJSON)
				case "stop":
					return s.stopDaemon()
				case "wait":
					return s.awaitDaemon()
				}
				return fault.New(fault.Usage, fmt.Sprintf("unknown command \"daemon %s\"", suggest.Word(args[0])), suggest.Hint(args[0], verbs, "daemon ", "see `kube-cred help daemon`"))
			}
		},
	}
}

func (s *session) printDaemon(asJSON bool) error {
	info, err := s.client.Control(api.OpPing)
	switch {
	case err != nil:
	case asJSON:
		printJSON(s.stdout, info)
	default:
		s.stdout.printf("running: %s, up %s\nsocket: %s\n", describeDaemon(info), shortDuration(time.Since(info.Started)), info.Socket)
		if info.NotReady != "" {
			s.stdout.printf("not ready: %s\n", info.NotReady)
		}
	}
	return err
}

func describeDaemon(info api.Info) string {
	kind := "personal"
	if info.Sidecar {
		kind = "sidecar"
	}
	return fmt.Sprintf("%s, pid %d, version %s", kind, info.PID, info.Version)
}

// stopDaemon also ends the sessions that were saved for a daemon that crashes.
func (s *session) stopDaemon() (err error) {
	var stopped api.Info
	defer func() {
		if err == nil && !stopped.Sidecar {
			loginstore.PlaceOf(caller.Self()).EndSessions()
		}
	}()
	s.client.Daemon.Timeout = min(s.client.Daemon.Timeout, stopAnswerWait)
	stopped, err = s.client.Control(api.OpStop)
	if silence, frozen := errors.AsType[plugin.Silence](err); frozen && sys.EndFrozen(silence.Peer) {
		s.stderr.note("the daemon, pid %d, did not answer and was ended with a signal", silence.Peer.PID)
		return nil
	}
	if errors.Is(err, plugin.ErrNotRunning) {
		s.stderr.note("no daemon is running")
		return nil
	}
	return err
}

func (s *session) awaitDaemon() error {
	began, told := time.Now(), false
	for {
		info, err := s.client.Control(api.OpPing)
		waited, pause := time.Since(began), 20*time.Millisecond
		switch late := waited >= s.client.Daemon.Timeout; {
		case info.NotReady != "" && late:
			return fault.New(fault.Unavailable, fmt.Sprintf("the daemon at %s is not ready after %s: %s", s.client.Daemon.Socket, s.client.Daemon.Timeout, info.NotReady), "its log says why, as does `kube-cred status` under its uid")
		case info.NotReady != "":
			pause = 250 * time.Millisecond // each question is a line in its audit log
		case !errors.Is(err, plugin.ErrNotRunning):
			return err
		case late:
			return fault.New(fault.NoDaemon, fmt.Sprintf("no daemon answered at %s within %s", s.client.Daemon.Socket, s.client.Daemon.Timeout), "start it, or check KUBE_CRED_SOCKET and the daemon's log")
		}
		if !told && waited > time.Second {
			told = true
			plugin.Notify("waiting for the daemon at " + s.client.Daemon.Socket)
		}
		time.Sleep(pause)
	}
}
