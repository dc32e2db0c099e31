// Package ipc is what the plugin and the daemon share: the protocol, the socket
// (on Windows, a named pipe) and the peer's identity. Every kubectl call pays for
// what it links, so it uses bare system calls and none of net, fmt or encoding/json.
package ipc

import (
	"strconv"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Op says what a request asks for.
type Op string

// OpGet prints a credential. The plugin sends no other op, and the rest belong
// to package api.
const OpGet Op = "get"

// Request is the first message on a connection.
type Request struct {
	Op Op
	// Args name the target, unparsed.
	Args []string
	// Env and Dir go only to a daemon of the caller's own uid.
	Env []string
	Dir string
	// ExecInfo is the value of KUBERNETES_EXEC_INFO.
	ExecInfo string
	// Parent is the pid of the process that ran the plugin.
	Parent int
	// Terminal says that the caller's standard input is one.
	Terminal bool
	// MayPrompt says that a program may ask the person at that terminal.
	MayPrompt bool
	// Timeout is how long the daemon has to answer.
	Timeout time.Duration
	// Payload is the op's own JSON.
	Payload string
	// Job is the caller's own label for the audit log, which nothing verifies.
	Job string
	// Release is the caller's version. It is empty for a build that has none.
	Release string
	// RunDir is that of the Terraform run that the call belongs to. Only a gateway gets it.
	RunDir string
}

// Kind says what a response asks of the client.
type Kind uint8

const (
	// Done ends the exchange with Output or Err.
	Done Kind = iota
	// Waiting says in Output what takes so long. Another response follows.
	Waiting
	// Run asks the client to run Program with Env in its foreground, and to
	// send a Done with the outcome. Another response follows.
	Run
	// Restart says that the daemon is leaving, and to ask its successor.
	Restart
	// NameProgram asks a client of a newer release for a Done with the path of its
	// kube-credd, which is to take over. Another response follows.
	NameProgram
)

// Response is any later message on a connection.
type Response struct {
	Kind    Kind
	Output  string
	Err     *fault.Error
	Program []string
	Env     []string
	// Interactive lifts the client's deadline, since a person is being asked.
	Interactive bool
	// Release comes with an error, from any but the first releases.
	Release string
}

// Field tags are never reused. Decoders skip those they do not know, so a new
// field needs no new [Version].
const (
	tagOp byte = iota + 1
	tagArg
	tagEnv
	tagDir
	tagExecInfo
	tagParent
	tagTerminal
	tagTimeoutMillis
	tagPayload
	tagKind
	tagOutput
	tagErrCode
	tagErrMessage
	tagErrHint
	tagAttended
	tagErrAbout
	tagMayPrompt
	tagJob
	tagRelease
	tagRunDir
)

// Encode returns the request as one frame.
func (r *Request) Encode() []byte {
	f := newFrame(len(r.Dir)+len(r.ExecInfo)+len(r.Payload), r.Args, r.Env)
	f.text(tagOp, string(r.Op))
	f.list(tagArg, r.Args)
	f.list(tagEnv, r.Env)
	f.text(tagDir, r.Dir)
	f.text(tagExecInfo, r.ExecInfo)
	f.number(tagParent, r.Parent)
	f.flag(tagTerminal, r.Terminal)
	f.flag(tagMayPrompt, r.MayPrompt)
	f.number(tagTimeoutMillis, int(r.Timeout.Milliseconds()))
	f.text(tagPayload, r.Payload)
	f.text(tagJob, r.Job)
	f.text(tagRelease, r.Release)
	f.text(tagRunDir, r.RunDir)
	return f.finish()
}

// DecodeRequest parses a body from [Reader.ReadFrame].
func DecodeRequest(body string) (*Request, error) {
	r := &Request{Args: make([]string, 0, countFields(body, tagArg)), Env: make([]string, 0, countFields(body, tagEnv))}
	return r, eachField(body, func(tag byte, value string) {
		switch tag {
		case tagOp:
			r.Op = Op(value)
		case tagArg:
			r.Args = append(r.Args, value)
		case tagEnv:
			r.Env = append(r.Env, value)
		case tagDir:
			r.Dir = value
		case tagExecInfo:
			r.ExecInfo = value
		case tagParent:
			r.Parent = number(value)
		case tagTerminal:
			r.Terminal = true
		case tagMayPrompt:
			r.MayPrompt = true
		case tagTimeoutMillis:
			r.Timeout = time.Duration(number(value)) * time.Millisecond
		case tagPayload:
			r.Payload = value
		case tagJob:
			r.Job = value
		case tagRelease:
			r.Release = value
		case tagRunDir:
			r.RunDir = value
		}
	})
}

// Encode returns the response as one frame.
func (r *Response) Encode() []byte {
	f := newFrame(len(r.Output), r.Program, r.Env)
	f.number(tagKind, int(r.Kind))
	f.text(tagOutput, r.Output)
	if r.Err != nil {
		f.number(tagErrCode, int(r.Err.Code))
		f.text(tagErrMessage, r.Err.Message)
		f.text(tagErrHint, r.Err.Hint)
		f.number(tagErrAbout, int(r.Err.About))
	}
	f.list(tagArg, r.Program)
	f.list(tagEnv, r.Env)
	f.flag(tagAttended, r.Interactive)
	f.text(tagRelease, r.Release)
	return f.finish()
}

// DecodeResponse parses a body from [Reader.ReadFrame].
func DecodeResponse(body string) (*Response, error) {
	r := &Response{}
	var failure fault.Error
	err := eachField(body, func(tag byte, value string) {
		switch tag {
		case tagKind:
			r.Kind = Kind(number(value))
		case tagOutput:
			r.Output = value
		case tagErrCode:
			failure.Code = fault.Code(number(value))
		case tagErrMessage:
			failure.Message = value
		case tagErrAbout:
			failure.About = fault.Subject(number(value))
		case tagErrHint:
			failure.Hint = value
		case tagArg:
			r.Program = append(r.Program, value)
		case tagEnv:
			r.Env = append(r.Env, value)
		case tagAttended:
			r.Interactive = true
		case tagRelease:
			r.Release = value
		}
	})
	if failure.Code != 0 {
		r.Err = &failure
	}
	return r, err
}

// number reads a decimal field. A malformed one counts as absent.
func number(value string) int {
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}
