package testbed

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// User is somebody with a home, a daemon and an environment of their own.
type User struct {
	Home       string
	RuntimeDir string
	// Dir is where commands run, and where relative paths start.
	Dir string
	UID int

	tb  testing.TB
	env map[string]string
}

// NewUser returns a user who inherits nothing from the real environment. Their
// daemon is stopped when the test ends.
func NewUser(tb testing.TB) *User {
	tb.Helper()
	return NewUserWithUID(tb, os.Geteuid())
}

// NewPlainUser is [NewUser] with a kube-credd that never has the race detector,
// and so starts five times as fast. It is for tests of what a command reads,
// writes or says, in which nothing of ours runs side by side.
func NewPlainUser(tb testing.TB) *User {
	tb.Helper()
	return newUser(tb, os.Geteuid(), plainBin(tb))
}

// NewUserWithUID is [NewUser] for someone whose programs run under this uid,
// and the gid of the same number. Any but the test's own takes root: without
// that, the test is skipped.
func NewUserWithUID(tb testing.TB, uid int) *User {
	tb.Helper()
	if uid != os.Geteuid() && os.Geteuid() != 0 {
		Skip(tb, "it takes root to run programs as other uids")
	}
	return newUser(tb, uid, Bin(tb))
}

func newUser(tb testing.TB, uid int, bin string) *User {
	tb.Helper()
	base := SharedDir(tb)
	u := &User{Home: filepath.Join(base, "home"), Dir: filepath.Join(base, "work"), UID: uid, tb: tb, env: map[string]string{}}
	temp := filepath.Join(base, "tmp")
	u.moveIn(temp)
	for _, dir := range []string{u.Home, u.RuntimeDir, u.Dir, temp} {
		check(tb, os.MkdirAll(dir, 0o700))
		u.Own(dir)
	}
	u.SetPairs(noMetadata(tb)...)
	u.SetPairs("PATH="+bin+string(os.PathListSeparator)+SystemPath(tb), "CHECKPOINT_DISABLE=1", "KUBE_CRED_GATEWAY_DIR="+u.DaemonDir())
	if runtime.GOOS != "linux" { // where the keyring is found without any variable
		u.Setenv("KUBE_CRED_KEYRING", "0")
	}
	if dir := os.Getenv("GOCOVERDIR"); dir != "" { // for instrumented programs in KUBE_CRED_TEST_BIN
		u.Setenv("GOCOVERDIR", dir)
	}
	if racing() {
		u.Setenv("GORACE", watchRaces(tb))
	}
	pristine := u.With("PATH=" + plainBin(tb))
	tb.Cleanup(func() {
		if gateways, _ := filepath.Glob(filepath.Join(u.DaemonDir(), gatewayFiles)); len(gateways) > 0 {
			pristine.Run("kube-cred", "gateway", "stop")
		}
		if _, err := os.Stat(u.DaemonDir()); err != nil {
			return // no daemon was started
		}
		if result := pristine.Run("kube-cred", "daemon", "stop"); result.Code != 0 {
			tb.Logf("kube-cred daemon stop: exit %d: %s", result.Code, result.Stderr)
		}
		wantNoCrash(tb, filepath.Join(u.DaemonDir(), "agent.log"))
	})
	return u
}

// wantNoCrash reads a daemon's log, since a plugin hides a crash by starting another.
func wantNoCrash(tb testing.TB, path string) {
	tb.Helper()
	log, _ := os.ReadFile(path) // many tests start no daemon
	for _, sign := range []string{"panic: ", "fatal error: ", "WARNING: DATA RACE"} {
		if at := strings.Index(string(log), sign); at >= 0 {
			tb.Errorf("the daemon crashed:\n%.3000s", log[at:])
		}
	}
}

// noMetadata returns variables that keep cloud SDKs from a real metadata server.
func noMetadata(tb testing.TB) []string {
	tb.Helper()
	absent := httptest.NewServer(http.NotFoundHandler())
	tb.Cleanup(absent.Close)
	host := absent.Listener.Addr().String()
	return []string{"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=" + host, "GCE_METADATA_ROOT=" + host}
}

// With returns the same user, with the same daemon, in another shell that also
// has these NAME=VALUE pairs.
func (u *User) With(pairs ...string) *User {
	other := *u
	other.env = maps.Clone(u.env)
	other.SetPairs(pairs...)
	return &other
}

// In is [User.With] for a subtest, to which failures are then reported.
func (u *User) In(tb testing.TB) *User {
	tb.Helper()
	other := u.With()
	other.tb = tb
	return other
}

// Setenv sets a variable.
func (u *User) Setenv(name, value string) { u.env[name] = value }

// SetPairs sets variables from NAME=VALUE pairs.
func (u *User) SetPairs(pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		u.env[name] = value
	}
}

// Unsetenv removes a variable.
func (u *User) Unsetenv(name string) { delete(u.env, name) }

// Getenv returns a variable.
func (u *User) Getenv(name string) string { return u.env[name] }

// Environ returns the sorted NAME=VALUE pairs.
func (u *User) Environ() []string {
	var pairs []string
	for name, value := range u.env {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// Path makes a path absolute, from the user's directory or, for ~/, their home.
func (u *User) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(u.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(u.Dir, path)
}

// WriteFile is [WriteFile] at [User.Path].
func (u *User) WriteFile(path, content string) string {
	u.tb.Helper()
	path = WriteFile(u.tb, u.Path(path), content)
	for own := path; strings.HasPrefix(own, filepath.Dir(u.Home)+"/"); own = filepath.Dir(own) {
		u.Own(own)
	}
	return path
}

// Own gives a file or directory that the test made to the user.
func (u *User) Own(path string) {
	u.tb.Helper()
	if u.UID != os.Geteuid() {
		check(u.tb, os.Chown(path, u.UID, u.UID))
	}
}

// ReadFile is [ReadFile] at [User.Path].
func (u *User) ReadFile(path string) string {
	u.tb.Helper()
	return ReadFile(u.tb, u.Path(path))
}

// WriteConfig writes kube-cred's config file in its default place.
func (u *User) WriteConfig(yaml string) string {
	u.tb.Helper()
	return u.WriteFile("~/.config/kube-cred/config.yaml", yaml)
}

// FilesHolding lists the user's files, in all of their directories, that hold the text.
func (u *User) FilesHolding(text string) []string {
	u.tb.Helper()
	var found []string
	check(u.tb, filepath.WalkDir(filepath.Dir(u.Home), func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if strings.Contains(string(content), text) {
			found = append(found, path)
		}
		if errors.Is(err, fs.ErrNotExist) { // a daemon has just removed it
			return nil
		}
		return err
	}))
	return found
}

// Command prepares a program, which is looked up on the user's PATH.
func (u *User) Command(name string, args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: name, Args: append([]string{name}, args...), Env: u.Environ(), Dir: u.Dir}
	u.runAs(cmd)
	if filepath.Base(name) != name {
		return cmd
	}
	for _, dir := range filepath.SplitList(u.env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			cmd.Path = path
			return cmd
		}
	}
	cmd.Err = &exec.Error{Name: name, Err: exec.ErrNotFound}
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a program to its end. It may be called from any goroutine.
func (u *User) Run(name string, args ...string) Result {
	u.tb.Helper()
	var stdout, stderr strings.Builder
	cmd := u.Command(name, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, maxWait
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		u.tb.Errorf("running %s: %v", name, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// MustRun returns the output of a program that has to succeed.
func (u *User) MustRun(name string, args ...string) string {
	u.tb.Helper()
	result := u.Run(name, args...)
	if result.Code != 0 {
		u.tb.Fatalf("%s %s: exit %d\n%s", filepath.Base(name), strings.Join(args, " "), result.Code, result.Stderr)
	}
	return result.Stdout
}

// MustFail runs kube-cred, and checks its exit code, that stdout is empty and
// that stderr has each of the phrases. It returns stderr.
func (u *User) MustFail(code int, args []string, phrases ...string) string {
	u.tb.Helper()
	result := u.Run("kube-cred", args...)
	if result.Code != code || result.Stdout != "" {
		u.tb.Fatalf("kube-cred %s: exit %d with %d bytes of output, want exit %d and none\n%s",
			strings.Join(args, " "), result.Code, len(result.Stdout), code, result.Stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stderr, phrase) {
			u.tb.Errorf("kube-cred %s: stderr lacks %q:\n%s", strings.Join(args, " "), phrase, result.Stderr)
		}
	}
	return result.Stderr
}

// RunOutOfTime runs kube-cred with a short timeout, and returns what the daemon says
// to that. A daemon that is late to say it, as on a busy machine, gets twice the time.
func (u *User) RunOutOfTime(timeout time.Duration, args ...string) Result {
	u.tb.Helper()
	for ; ; timeout *= 2 {
		result := u.With("KUBE_CRED_TIMEOUT="+timeout.String()).Run("kube-cred", args...)
		if !strings.Contains(result.Stderr, "did not answer within") || timeout > 8*time.Second {
			return result
		}
	}
}

// Credential is the status of an ExecCredential.
type Credential struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"`
	Key         string    `json:"clientKeyData"`
	Expires     time.Time `json:"expirationTimestamp"`
}

// Credential runs kube-cred and returns the credential that it prints.
func (u *User) Credential(args ...string) Credential {
	u.tb.Helper()
	return ParseCredential(u.tb, u.MustRun("kube-cred", args...))
}

// ParseCredential reads one ExecCredential.
func ParseCredential(tb testing.TB, output string) Credential {
	tb.Helper()
	var document struct {
		Kind   string     `json:"kind"`
		Status Credential `json:"status"`
	}
	if json.Unmarshal([]byte(output), &document) != nil || document.Kind != "ExecCredential" {
		tb.Fatalf("%d bytes of output are not one ExecCredential", len(output))
	}
	return document.Status
}
