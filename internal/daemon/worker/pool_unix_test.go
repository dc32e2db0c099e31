//go:build unix

package worker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == Arg {
		if Main(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	m.Run()
}

// plugin notes each run, waits while the file hold exists, and makes a token of $WHO and its argument.
const plugin = `echo run >>runs
while [ -e hold ]; do sleep 0.02; done
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$(printf %s "$WHO$0" | base64)'"}}'`

type rig struct {
	Pool
	t         *testing.T
	dir, path string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir() + "/caf\xe9", path: testbed.SystemPath(t)}
	testbed.WriteFile(t, r.dir+"/runs", "")
	t.Cleanup(r.Close)
	t.Cleanup(r.release)
	return r
}

func (r *rig) job(who, argument string) Job {
	r.t.Helper()
	job := Job{Spec: target.Spec{Source: "exec"}, Step: Step{Kind: Issue}, Env: []string{"PATH=" + r.path, "WHO=" + who}, Dir: r.dir}
	for _, word := range []string{"sh", "-c", plugin, argument} {
		job.Spec.Settings = append(job.Spec.Settings, target.Setting{Name: "command", Value: word})
	}
	built, err := job.Spec.Build()
	if err != nil {
		r.t.Fatal(err)
	}
	identity, err := built.Source.Identify(caller.New(job.Env, job.Dir))
	if err != nil {
		r.t.Fatal(err)
	}
	job.Identity = job.Digest(&identity)
	return job
}

// run returns the plugin's token, decoded. Each proxy has a worker of its own.
func (r *rig) run(job Job, proxy, server string) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	result, err := r.Run(ctx, Environment{dir: "/", variables: []string{"NO_PROXY=" + proxy, "GORACE=atexit_sleep_ms=0"}}, server, job)
	token, _ := base64.StdEncoding.DecodeString(result.Credential.Token)
	return string(token), err
}

func (r *rig) hold()    { testbed.WriteFile(r.t, r.dir+"/hold", "") }
func (r *rig) release() { _ = os.Remove(r.dir + "/hold") }
func (r *rig) runs() int {
	return strings.Count(testbed.ReadFile(r.t, r.dir+"/runs"), "\n")
}

func (r *rig) workers() (pids []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := range r.live {
		pids = append(pids, p.cmd.Process.Pid)
	}
	return pids
}

// interrupt signals the worker in the middle of a step, whose error it returns later.
func (r *rig) interrupt(job Job, signal syscall.Signal) (pid int, outcome <-chan error) {
	r.t.Helper()
	r.hold()
	ended := make(chan error, 1)
	go func() {
		_, err := r.run(job, "", "")
		ended <- err
	}()
	testbed.Eventually(r.t, "the step to begin", func() bool { return r.runs() == 1 })
	pid = r.workers()[0]
	if err := syscall.Kill(pid, signal); err != nil {
		r.t.Fatal(err)
	}
	if signal == syscall.SIGSTOP { // on a busy machine, its other threads run on for a while
		_, _ = syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
	}
	r.release()
	return pid, ended
}

func TestBytesThatAreNotUTF8ReachTheStepUnchanged(t *testing.T) {
	r := newRig(t)
	if token, err := r.run(r.job("ren\xe9", "\xff"), "", ""); err != nil || token != "ren\xe9\xff" || r.runs() != 1 {
		t.Errorf("got %q, %v", token, err)
	}
}

func TestAWorkerThatFindsAnotherIdentityRunsNothing(t *testing.T) {
	r := newRig(t)
	job := r.job("alice", "")
	job.Identity = r.job("bob", "").Identity
	if _, err := r.run(job, "", ""); !errors.Is(err, ErrOtherIdentity) || r.runs() != 0 {
		t.Errorf("got %v after %d runs", err, r.runs())
	}
}

func TestAStepWhoseWorkerDiesIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	for idempotent, runs := range map[bool]int{true: 2, false: 1} {
		t.Run(fmt.Sprint(idempotent), func(t *testing.T) {
			r := newRig(t)
			job := r.job("alice", "")
			job.Idempotent = idempotent
			_, outcome := r.interrupt(job, syscall.SIGKILL)
			if err := <-outcome; (err == nil) != idempotent || r.runs() != runs {
				t.Errorf("got %v after %d runs", err, r.runs())
			}
		})
	}
}

func TestAStoppedWorkerIsReplacedAndEnded(t *testing.T) {
	r := newRig(t)
	first := r.job("alice", "")
	first.Idempotent = true
	stopped, outcome := r.interrupt(first, syscall.SIGSTOP)
	if token, err := r.run(r.job("bob", ""), "", ""); token != "bob" {
		t.Errorf("a later step: %v", err)
	}
	if err := <-outcome; err != nil {
		t.Errorf("the step that it had: %v", err)
	}
	testbed.Eventually(t, "the stopped worker to end", func() bool { return !testbed.Alive(stopped) })
}

func TestAStoppedWorkerKeepsAStepThatCannotBeRepeated(t *testing.T) {
	r := newRig(t)
	stopped, outcome := r.interrupt(r.job("alice", ""), syscall.SIGSTOP)
	if token, err := r.run(r.job("bob", ""), "", ""); token != "bob" {
		t.Errorf("a later step: %v", err)
	}
	_ = syscall.Kill(stopped, syscall.SIGCONT)
	if err := <-outcome; err != nil || r.runs() != 2 {
		t.Errorf("got %v after %d runs", err, r.runs())
	}
}

func TestWorkersAreCappedAndOneServerCannotTakeAll(t *testing.T) {
	r := newRig(t)
	r.hold()
	job := r.job("alice", "")
	var steps sync.WaitGroup
	begin := func(proxy, server string) {
		steps.Go(func() {
			if token, err := r.run(job, proxy, server); token != "alice" {
				t.Error(err)
			}
		})
	}
	for i := range maxProcesses + 3 {
		begin(fmt.Sprint("host", i), "slow")
	}
	testbed.Eventually(t, "the workers to be busy", func() bool { return r.runs() >= maxProcesses })
	if n := len(r.workers()); n != maxProcesses {
		t.Errorf("%d workers, want %d", n, maxProcesses)
	}
	begin("another", "quick")
	testbed.Eventually(t, "another server's step to begin", func() bool { return r.runs() > maxProcesses })
	r.release()
	steps.Wait()
}
