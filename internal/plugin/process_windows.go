package plugin

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unsafe"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// Package syscall lacks these, and the plugin links nothing else.
var (
	kernel32     = syscall.NewLazyDLL("kernel32.dll")
	imageName    = kernel32.NewProc("QueryFullProcessImageNameW")
	queryProcess = syscall.NewLazyDLL("ntdll.dll").NewProc("NtQueryInformationProcess")
)

// From <winbase.h> and <winnt.h>.
const (
	detachedProcess  = 0x00000008
	breakAwayFromJob = 0x01000000
	queryLimited     = 0x1000
)

// ClientPID names the process that ran kube-cred. A package manager's shim may
// be in between, and the plugin is if kube-credd stands in.
func ClientPID() int {
	self, _ := syscall.GetCurrentProcess() // it never fails
	pid := parentOf(self)
	for range 2 {
		parent, err := syscall.OpenProcess(queryLimited, false, pid)
		if err != nil {
			break
		}
		between, above := isPlugin(parent), parentOf(parent)
		if _ = syscall.CloseHandle(parent); !between {
			break
		}
		pid = above
	}
	return int(pid)
}

func isPlugin(process syscall.Handle) bool {
	return strings.HasSuffix(strings.ToLower(ProgramOf(process)), `\kube-cred.exe`)
}

// parentOf does without [os.Getppid], which lists every process of the machine.
func parentOf(process syscall.Handle) uint32 {
	var basics struct {
		_      [5]uintptr
		parent uintptr
	}
	_, _, _ = queryProcess.Call(uintptr(process), 0, uintptr(unsafe.Pointer(&basics)), unsafe.Sizeof(basics), 0)
	return uint32(basics.parent)
}

// ProgramOf returns the path of a process's program, or "".
func ProgramOf(process syscall.Handle) string {
	var path [4 * syscall.MAX_PATH]uint16
	size := uint32(len(path))
	_, _, _ = imageName.Call(uintptr(process), 0, uintptr(unsafe.Pointer(&path)), uintptr(unsafe.Pointer(&size)))
	return syscall.UTF16ToString(path[:])
}

// SystemEnv returns the variables without which no process of ours works. They
// name the system's directory and the user's, and hold no identity.
func SystemEnv() []string {
	pairs := []string{}
	for _, name := range []string{"SystemRoot", "SystemDrive", "TEMP", "TMP", ipc.DirVariable} {
		if value := os.Getenv(name); value != "" {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}

// RootDir is a working directory that keeps no disk or directory in use.
func RootDir() string { return cmp.Or(os.Getenv("SystemRoot"), `\`) }

func programIn(dir, name string) string {
	return strings.TrimRight(strings.Trim(dir, `"`), `\/`) + `\` + name + ipc.ProgramSuffix
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// become runs the program in this one's place, and exits as it does. It returns
// only if the program did not start.
func become(program string, argv []string) error {
	// The console gives the child its own Ctrl-C, and the child decides when to end.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	child, err := os.StartProcess(program, argv, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	state, err := child.Wait()
	if err == nil {
		os.Exit(state.ExitCode())
	}
	return err
}

// EndWithPlugin lets whoever kills the plugin end the kube-credd that stands in for it.
func EndWithPlugin() {
	self, _ := syscall.GetCurrentProcess() // it never fails
	if !StandsIn() || isPlugin(self) {     // run by its own name, or copied to the plugin's
		return
	}
	parent, err := syscall.OpenProcess(syscall.SYNCHRONIZE, false, parentOf(self))
	if errors.Is(err, syscall.ERROR_ACCESS_DENIED) {
		return
	}
	go func() {
		_, _ = syscall.WaitForSingleObject(parent, syscall.INFINITE) // which fails at once if it had gone already
		os.Exit(1)
	}()
}

// detach gives the process no console, and no handle but these three. It leaves
// the job of the terminal or CI step if it may, and otherwise ends with that.
func detach(program string, args, env []string, null, log *os.File, claimed ipc.Claimed) error {
	start := func(program string, flags uint32) error {
		process, err := os.StartProcess(program, append([]string{program}, args...), &os.ProcAttr{
			Dir:   RootDir(),
			Env:   env,
			Files: []*os.File{claimed.File, null, log},
			Sys:   &syscall.SysProcAttr{CreationFlags: detachedProcess | flags},
		})
		if err != nil {
			return err
		}
		return process.Release()
	}
	var err error
	for _, program := range []string{spareOf(program), program} { // a policy may forbid programs in a user's directory
		if err = start(program, breakAwayFromJob); errors.Is(err, syscall.ERROR_ACCESS_DENIED) {
			err = start(program, 0)
		}
		if err == nil {
			break
		}
	}
	return err
}
