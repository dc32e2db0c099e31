package ipc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// On Windows a socket is a file in a private directory. Whoever has it open for
// writing is its one server, and writes there the name of a pipe. Pipes are named
// for the whole machine, so a name that could be guessed could be taken first.
//
// The file holds the server's pid, a space, the pipe's name and a newline.

// PipePrefix begins the name of every pipe of this machine.
const PipePrefix = `\\.\pipe\`

const maxPipeName = 256

func isPipe(path string) bool {
	return len(path) > len(PipePrefix) && strings.EqualFold(strings.ReplaceAll(path[:len(PipePrefix)], "/", `\`), PipePrefix)
}

// Claimed is the sole right to listen at a socket. It lasts while any process has File.
type Claimed struct {
	File *os.File
	// Pipe is set where the user has named one as the socket.
	Pipe string
}

// Inherited returns what the plugin claimed for this process, which is its input.
func Inherited(string) Claimed { return Claimed{File: os.Stdin} }

// Close releases this process's hold.
func (c Claimed) Close() { _ = c.File.Close() }

// Claim takes the socket at path. Of any number of racing processes exactly one
// succeeds. A dead socket is replaced, and a live one gives [ErrInUse].
func Claim(path string, _ fs.FileMode) (claimed Claimed, err error) {
	if err := CheckPath(path); err != nil {
		return claimed, err
	}
	if isPipe(path) {
		if err := MakePrivateDir(OwnDir()); err != nil {
			return claimed, err
		}
		claimed.Pipe, path = path, OwnDir()+`\pipe-`+strings.NewReplacer(`\`, "-", "/", "-").Replace(path[len(PipePrefix):])
	}
	var handle syscall.Handle
	for range 5 { // a client may be looking at it, or the last server removing it
		handle, err = createFile(path, syscall.GENERIC_READ|syscall.GENERIC_WRITE, syscall.FILE_SHARE_READ, syscall.OPEN_ALWAYS, true)
		if !IsHeldOpen(err) && !errors.Is(err, syscall.ERROR_ACCESS_DENIED) {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	if IsHeldOpen(err) {
		return claimed, ErrInUse
	} else if err != nil {
		return claimed, &fs.PathError{Op: "listen", Path: path, Err: err}
	}
	claimed.File = os.NewFile(uintptr(handle), path)
	if left, err := readRecord(claimed.File); err != nil || left != "" && !strings.Contains(left, " "+PipePrefix) && strings.Trim(left, "\x00") != "" {
		claimed.Close()
		return Claimed{}, fault.New(fault.NoDaemon, path+" exists and is not a socket", "move it away, or choose another path")
	}
	return claimed, claimed.Withdraw()
}

// Publish sends clients to this process's pipe.
func (c Claimed) Publish(pipe string) error {
	_, err := c.File.WriteAt([]byte(strconv.Itoa(os.Getpid())+" "+PipePrefix+pipe[len(PipePrefix):]+"\n"), 0)
	return err
}

// Withdraw has clients wait, until a pipe is published or the claim ends.
func (c Claimed) Withdraw() error { return c.File.Truncate(0) }

// CheckPath explains a name that is too long for a pipe.
func CheckPath(path string) error {
	if isPipe(path) && len(path) > maxPipeName {
		return errors.New("the pipe's name " + path + " is longer than the system's limit of " + strconv.Itoa(maxPipeName) + " characters")
	}
	return nil
}

func readRecord(file *os.File) (string, error) {
	record, err := io.ReadAll(io.LimitReader(file, 2*maxPipeName))
	return string(record), err
}

// published returns the pipe of a socket's server, or "" if it has yet to make one.
func published(path string) (pipe string, pid int, err error) {
	handle, err := createFile(path, syscall.GENERIC_READ, syscall.FILE_SHARE_READ, syscall.OPEN_EXISTING, false)
	if err == nil { // so nobody has it open for writing
		_ = syscall.CloseHandle(handle)
		return "", 0, syscall.ECONNREFUSED
	}
	if IsHeldOpen(err) {
		handle, err = createFile(path, syscall.GENERIC_READ, syscall.FILE_SHARE_READ|syscall.FILE_SHARE_WRITE, syscall.OPEN_EXISTING, false)
	}
	if IsHeldOpen(err) { // it is being removed
		return "", 0, nil
	} else if err != nil {
		return "", 0, err
	}
	file := os.NewFile(uintptr(handle), path)
	defer file.Close()
	record, err := readRecord(file)
	record, whole := strings.CutSuffix(record, "\n")
	if id, pipe, _ := strings.Cut(record, " "); whole && isPipe(pipe) {
		return pipe, number(id), nil
	}
	return "", 0, err
}
