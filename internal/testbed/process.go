package testbed

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// server is a background program that cannot outlive the test process.
type server struct {
	name   string
	log    string
	exited chan struct{}
	stop   func()
}

// startServer puts the program in the process group of a shell, which kills
// the group when its input closes. That happens however the test process ends.
func startServer(tb testing.TB, env []string, program string, args ...string) *server {
	tb.Helper()
	dir := tb.TempDir()
	s := &server{name: filepath.Base(program), log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	log, err := os.Create(s.log)
	check(tb, err)
	defer log.Close()

	watchdog := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	check(tb, err)
	check(tb, watchdog.Start())

	cmd := exec.Command(program, args...)
	cmd.Env = slices.Concat(noMetadata(tb), []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + SystemPath(tb)}, env)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	check(tb, cmd.Start())
	go func() {
		_ = cmd.Wait() // it is always killed
		close(s.exited)
	}()
	s.stop = sync.OnceFunc(func() {
		lifeline.Close()
		_ = watchdog.Wait() // so is this
		<-s.exited
	})
	tb.Cleanup(s.stop)
	return s
}

// await returns once the server is ready, and shows the end of its log if it exits first.
func (s *server) await(tb testing.TB, ready func() bool) {
	tb.Helper()
	Eventually(tb, s.name+" to be ready", func() bool {
		select {
		case <-s.exited:
			log := ReadFile(tb, s.log)
			tb.Fatalf("%s exited:\n%s", s.name, log[max(0, len(log)-2000):])
		default:
		}
		return ready()
	})
}

// portsGiven counts up from a random start, so that this process never gives
// out a port twice, even one that its server has yet to bind. It goes in twos,
// because Vault also takes the port after its own.
var (
	firstPort  = 2 * rand.N(10000)
	portsGiven atomic.Int64
)

// FreePort returns a loopback port that nothing listens on. It lies below the
// kernel's ephemeral range, so that no outgoing connection takes it meanwhile.
func FreePort(tb testing.TB) int {
	tb.Helper()
	for range 100 {
		port := 12000 + (firstPort+int(portsGiven.Add(2)))%20000
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
	tb.Fatal("found no free port")
	return 0
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
