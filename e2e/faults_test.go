//go:build unix

package e2e

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// faultsMount mounts on a directory of the test's own, or skips the test.
func faultsMount(t *testing.T, dir string, args ...string) {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		testbed.Skip(t, "it takes root on Linux to mount")
	}
	if output, err := exec.Command("mount", append(args, dir)...).CombinedOutput(); err != nil {
		testbed.Skip(t, "cannot mount: "+string(output))
	}
	t.Cleanup(func() {
		if output, err := exec.Command("umount", "--lazy", dir).CombinedOutput(); err != nil {
			t.Errorf("umount: %s", output)
		}
	})
}

func faultsDial(t *testing.T, socket string, send []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", socket)
	daemonMust(t, err)
	t.Cleanup(func() { conn.Close() })
	daemonMust(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Write(send)
	daemonMust(t, err)
	return conn
}

func TestFaultsKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	w := as(t, os.Geteuid())

	t.Run("during a fetch", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.front.Set(testbed.Stalled)
		caller := w.Start("kube-cred", vaultKV("a")...)
		w.awaitRequest(t)
		daemon, children := w.Daemon().PID, 0
		processes := w.MustRun("ps", "-A", "-o", "pid=", "-o", "ppid=")
		w.KillDaemon()
		for line := range strings.Lines(processes) {
			if ids := strings.Fields(line); ids[1] == strconv.Itoa(daemon) {
				child, _ := strconv.Atoi(ids[0])
				testbed.AwaitExit(t, child)
				children++
			}
		}
		vaultWantCount(t, "fetching children", children, 1)
		w.front.Set(testbed.Up)
		daemonWantToken(t, caller.Wait(), "a")
	})

	// Each round has a new entry to fetch and write, and is cut short at another point.
	began := time.Now()
	vaultReads(t, w.User, "a")
	whole, random := time.Since(began), rand.New(rand.NewPCG(5, 6))
	for round := range 30 {
		pid := w.Daemon().PID
		caller := w.Start("kube-cred", vaultKV("b", "--refresh", strconv.Itoa(10+round)+"m")...)
		time.Sleep(time.Duration(random.Int64N(int64(whole))))
		if pid != 0 {
			daemonMust(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		daemonWantToken(t, caller.Wait(), "b")
		vaultReads(t, w.User, "a")
	}
	vaultWantCount(t, "reads of what was cached before the kills", w.reads("a"), 1)
}

func TestFaultsInTheCacheFile(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	order, page := binary.NativeEndian, os.Getpagesize()
	for name, damage := range map[string]func(file []byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"truncated": func(file []byte) []byte { return file[:2*page+100] },
		"garbled": func(file []byte) []byte {
			_, _ = rand.NewChaCha8([32]byte{}).Read(file[2*page:])
			return file
		},
		"of a newer format": func(file []byte) []byte {
			for _, meta := range [][]byte{file[16:], file[page+16:]} {
				order.PutUint32(meta[4:], 3)
				sum := fnv.New64a()
				sum.Write(meta[:56])
				order.PutUint64(meta[56:], sum.Sum64())
			}
			return file
		},
		"with pages that lead to themselves": func(file []byte) []byte {
			for id := 2; id < len(file)/page; id++ {
				if header := file[id*page:]; order.Uint16(header[8:]) == 2 { // a leaf becomes a branch
					order.PutUint16(header[8:], 1)
					order.PutUint64(header[16:], 0)
					order.PutUint64(header[24:], uint64(id))
				}
			}
			return file
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := as(t, os.Geteuid())
			vaultReads(t, w.User, "a")
			w.MustRun("kube-cred", "daemon", "stop")
			w.WriteFile(w.file("cache.db"), string(damage([]byte(w.ReadFile(w.file("cache.db"))))))
			vaultReads(t, w.User, "a")
			w.MustRun("kube-cred", "daemon", "stop")
			vaultReads(t, w.User, "a")
			vaultWantCount(t, "reads", w.reads("a"), 2)
			vaultWantCount(t, "daemons", w.starts(t), 3)
		})
	}

	t.Run("locked", func(t *testing.T) {
		w := as(t, os.Geteuid())
		vaultReads(t, w.User, "a")
		w.MustRun("kube-cred", "daemon", "stop")
		file, err := os.Open(w.file("cache.db"))
		daemonMust(t, err)
		defer file.Close()
		daemonMust(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
		vaultReads(t, w.User, "a")
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 2)
	})
}

func TestFaultsOfTheDisk(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	fill := func(t *testing.T, dir string) {
		t.Helper()
		if os.WriteFile(dir+"/filler", make([]byte, 1<<20), 0o600) == nil {
			t.Fatal("the disk did not fill")
		}
	}
	onTmpfs := func(t *testing.T, options string) daemonWorld {
		t.Helper()
		w := as(t, os.Geteuid())
		faultsMount(t, w.RuntimeDir, "-t", "tmpfs", "-o", "mode=700,"+options, "tmpfs")
		t.Cleanup(func() { w.Run("kube-cred", "daemon", "stop") }) // while its socket is in sight
		return w
	}

	t.Run("full from the start", func(t *testing.T) {
		w := onTmpfs(t, "size=64k")
		fill(t, w.RuntimeDir)
		vaultReads(t, w.User, "a")
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 1)
	})

	t.Run("filled under the daemon", func(t *testing.T) {
		w := onTmpfs(t, "size=256k")
		vaultReads(t, w.User, "a")
		pid := w.Daemon().PID
		fill(t, w.RuntimeDir)
		for round := range 40 {
			vaultReads(t, w.User, "b", "--refresh", strconv.Itoa(10+round)+"m")
		}
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 1)
		vaultWantCount(t, "the daemon's pid", w.Daemon().PID, pid)
	})

	// From no room for the directory to none for the cache file.
	for _, options := range []string{"ro", "nr_inodes=1", "nr_inodes=2", "nr_inodes=3", "nr_inodes=4", "nr_inodes=5"} {
		t.Run(options, func(t *testing.T) {
			w := onTmpfs(t, options)
			vaultReads(t, w.User, "a")
			vaultReads(t, w.User, "b")
		})
	}

	unprivileged := os.Geteuid()
	if unprivileged == 0 {
		unprivileged = jobUID
	}
	t.Run("a directory that became unwritable, with a dead socket in it", func(t *testing.T) {
		w := as(t, unprivileged)
		vaultReads(t, w.User, "a")
		w.KillDaemon()
		daemonMust(t, os.Chmod(w.file(""), 0o500))
		defer func() { daemonMust(t, os.Chmod(w.file(""), 0o700)) }()
		vaultReads(t, w.User, "b")
	})

	t.Run("a working directory that may not be entered", func(t *testing.T) {
		w := as(t, unprivileged)
		defer func() { daemonMust(t, os.Chmod(w.Dir, 0o700)) }()
		daemonWantToken(t, w.Run("sh", append([]string{"-c", `chmod 0 . && exec kube-cred "$@"`, "sh"}, vaultKV("a")...)...), "a")
	})

	t.Run("the socket's directory is removed", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.Setenv("KUBE_CRED_IDLE_TIMEOUT", "8s") // it checks on itself four times as often
		vaultReads(t, w.User, "a")
		old := w.Daemon().PID
		log, err := os.Open(w.file("agent.log"))
		daemonMust(t, err)
		defer log.Close()
		daemonMust(t, os.RemoveAll(w.file("")))
		vaultReads(t, w.With("KUBE_CRED_IDLE_TIMEOUT="), "a")
		successor := w.Daemon().PID
		testbed.AwaitExit(t, old)
		if said, _ := io.ReadAll(log); !bytes.Contains(said, []byte("socket was removed")) {
			t.Errorf("the old daemon's log:\n%s", said)
		}
		vaultWantCount(t, "the pid after the old daemon left", w.Daemon().PID, successor)
	})
}

func TestFaultsOfAnUpgrade(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	installed := func(t *testing.T) (w daemonWorld, upgrade func()) {
		t.Helper()
		w, dir := as(t, os.Geteuid()), testbed.SharedDir(t)
		upgrade = func() { w.MustRun(testbed.Bin(t)+"/kube-cred", "install", dir) }
		upgrade()
		w.Setenv("PATH", dir)
		return w, upgrade
	}

	t.Run("the next call gets a new daemon, and a call under way its answer", func(t *testing.T) {
		w, upgrade := installed(t)
		vaultReads(t, w.User, "a")
		old := w.Daemon().PID
		w.front.Set(testbed.Stalled)
		before := len(w.front.Requests())
		caller := w.Start("kube-cred", vaultKV("b")...)
		testbed.Eventually(t, "the fetch to begin", func() bool { return len(w.front.Requests()) > before })
		upgrade()
		vaultReads(t, w.User, "a")
		if w.Daemon().PID == old {
			t.Error("the old daemon still serves")
		}
		w.front.Set(testbed.Up)
		daemonWantToken(t, caller.Wait(), "b")
		testbed.AwaitExit(t, old)
		vaultWantCount(t, "reads", w.reads("a")+w.reads("b"), 2)
	})

	t.Run("a plugin of a later protocol is not turned away", func(t *testing.T) {
		w, upgrade := installed(t)
		vaultReads(t, w.User, "a")
		old, later := w.Daemon().PID, []byte{'K', 'C', ipc.Version + 1, 0, 0, 0, 0, 0}
		if reply, _ := io.ReadAll(faultsDial(t, w.file("agent.sock"), later)); !bytes.Contains(reply, []byte("protocol version")) {
			t.Errorf("before the upgrade: %q", reply)
		}
		upgrade()
		// A plugin takes silence as its cue to start a daemon.
		if reply, _ := io.ReadAll(faultsDial(t, w.file("agent.sock"), later)); len(reply) > 0 {
			t.Fatalf("after the upgrade: %q", reply)
		}
		testbed.AwaitExit(t, old)
	})
}

func TestFaultsOfOthersDelayNobody(t *testing.T) {
	vault, as := daemonWorlds(t)
	const maxConnections = 1024

	t.Run("a slow source", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.front.Set(testbed.Stalled)
		slow := w.Start("kube-cred", vaultKV("a")...)
		w.awaitRequest(t)
		vaultReads(t, w.With("VAULT_ADDR="+vault.Addr), "b")
		gatewayWant(t, w.RunOutOfTime(2*time.Second, vaultKV("a")...), 6, "did not answer in time")
		if !slow.Running() {
			t.Error("the slow call ended first")
		}
		w.front.Set(testbed.Up)
		daemonWantToken(t, slow.Wait(), "a")
	})

	t.Run("more stalled clients than the limit", func(t *testing.T) {
		w := as(t, os.Geteuid())
		vaultReads(t, w.User, "a")
		var last net.Conn
		for i := range maxConnections + 100 { // silent, or cut off within a frame
			last = faultsDial(t, w.file("agent.sock"), []byte{'K', 'C', ipc.Version, 0, 0, 1, 0, 0, 1}[:i%10])
		}
		vaultReads(t, w.User, "b")
		daemonMust(t, last.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(last); err != nil {
			t.Errorf("a stalled client was kept: %v", err)
		}
	})

	t.Run("more calls under way than the limit", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.MustRun("kube-cred", "daemon", "start")
		w.front.Set(testbed.Stalled)
		request := (&ipc.Request{Op: ipc.OpGet, Args: vaultKV("a"), Env: w.Environ(), Dir: w.Dir, Timeout: time.Minute}).Encode()
		var replies []*ipc.Reader
		next := func(from *ipc.Reader) *ipc.Response {
			body, err := from.ReadFrame()
			daemonMust(t, err)
			reply, err := ipc.DecodeResponse(body)
			daemonMust(t, err)
			return reply
		}
		for range maxConnections {
			replies = append(replies, &ipc.Reader{From: faultsDial(t, w.file("agent.sock"), request), Limit: ipc.MaxBody})
		}
		for _, from := range replies {
			if reply := next(from); reply.Kind != ipc.Waiting {
				t.Fatalf("a call within the limit: %v", reply.Err)
			}
		}
		w.MustFail(5, vaultKV("a"), "1024 calls", "fewer at once")
		w.front.Set(testbed.Up)
		for _, from := range replies {
			if reply := next(from); !strings.Contains(reply.Output, "token-a") {
				t.Fatalf("a call within the limit: %v", reply.Err)
			}
		}
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 1)
	})

	t.Run("a request past the limit, and one that is no request", func(t *testing.T) {
		w := as(t, os.Geteuid())
		vaultReads(t, w.User, "a")
		for sent, want := range map[string]string{
			string(binary.BigEndian.AppendUint32([]byte{'K', 'C', ipc.Version, 0}, 2<<20+1)): "limit of 2048 KiB",
			"GET / HTTP/1.1\r\n\r\n": "does not speak",
		} {
			if reply, _ := io.ReadAll(faultsDial(t, w.file("agent.sock"), []byte(sent))); !bytes.Contains(reply, []byte(want)) {
				t.Errorf("the reply lacks %q: %q", want, reply)
			}
		}
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "daemons", w.starts(t), 1)
	})

	t.Run("a person who gives up at a plugin's prompt", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.Setenv("KUBE_CRED_IDLE_TIMEOUT", "200ms")
		w.WriteFile("plugin", "#!/bin/sh\necho Password: >&2\nread -r _\n")
		terminal, err := pty.Start(w.Command("sh", "-c", "kube-cred exec -- ./plugin"))
		daemonMust(t, err)
		defer terminal.Close()
		for said, buffer := []byte{}, make([]byte, 100); !bytes.Contains(said, []byte("Password:")); {
			n, err := terminal.Read(buffer)
			daemonMust(t, err)
			said = slices.Concat(said, buffer[:n])
		}
		pid := w.Daemon().PID
		_, err = terminal.Write([]byte{'C' - '@'})
		daemonMust(t, err)
		testbed.AwaitExit(t, pid) // it is idle only once it has let the call go
	})
}
