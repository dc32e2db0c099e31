package ipc

import (
	"io"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// A frame is "KC", a version, a spare byte and the body's length. The body is
// a run of fields, each a tag, a length and a value. Lengths are four bytes,
// big-endian. The header is the same in every version.
const (
	// Version changes only when an older peer would misread a message.
	Version = 1
	// MaxBody bounds one message.
	MaxBody = 2 << 20

	frameHeader = 8
	fieldHeader = 5
	// FirstRead fits the usual message, which then takes one system call.
	FirstRead = 4096
)

func tooLarge(limit uint32) *fault.Error {
	return fault.New(fault.Usage, "the request is larger than the limit of "+strconv.Itoa(int(limit>>10))+" KiB", "shorten the arguments, or unset large environment variables")
}

func malformed() *fault.Error {
	return fault.New(fault.NoDaemon, "the peer does not speak kube-cred's protocol", "check that KUBE_CRED_SOCKET names kube-credd's socket")
}

// Reader reads the frames of one connection.
type Reader struct {
	From io.Reader
	// Limit bounds a body, at [MaxBody] or less.
	Limit uint32
	// Buffer holds what has been read ahead. It may start as spare room.
	Buffer []byte
}

// ReadFrame returns the next body. A [fault.Error] means that the peer sent
// something unacceptable; any other error is the connection's.
func (r *Reader) ReadFrame() (string, error) {
	if err := r.fill(frameHeader); err != nil {
		return "", err
	}
	header := r.Buffer[:frameHeader]
	if header[0] != 'K' || header[1] != 'C' {
		return "", malformed()
	}
	if header[2] != Version {
		return "", fault.New(fault.NoDaemon,
			"the peer speaks protocol version "+strconv.Itoa(int(header[2]))+" and this program version "+strconv.Itoa(Version),
			"install kube-cred and kube-credd from one release, and restart the daemon")
	}
	size := length(string(header[4:]))
	if size > r.Limit {
		return "", tooLarge(r.Limit)
	}
	end := frameHeader + int(size)
	if err := r.fill(end); err != nil {
		return "", err
	}
	body := string(r.Buffer[frameHeader:end])
	r.Buffer = r.Buffer[end:]
	return body, nil
}

// fill grows the buffer only as data arrives, so a claimed length costs nothing.
func (r *Reader) fill(size int) error {
	for len(r.Buffer) < size {
		if len(r.Buffer) == cap(r.Buffer) {
			room := max(FirstRead, min(size, 4*len(r.Buffer)))
			r.Buffer = append(make([]byte, 0, room), r.Buffer...)
		}
		n, err := r.From.Read(r.Buffer[len(r.Buffer):cap(r.Buffer)])
		r.Buffer = r.Buffer[:len(r.Buffer)+n]
		if err != nil && len(r.Buffer) < size {
			return err
		}
	}
	return nil
}

type frame struct{ bytes []byte }

func newFrame(textSize int, lists ...[]string) frame {
	size := frameHeader + textSize + 128
	for _, list := range lists {
		for _, value := range list {
			size += fieldHeader + len(value)
		}
	}
	return frame{append(make([]byte, 0, size), 'K', 'C', Version, 0, 0, 0, 0, 0)}
}

func (f *frame) field(tag byte, value string) {
	f.bytes = append(appendLength(append(f.bytes, tag), len(value)), value...)
}

func (f *frame) text(tag byte, value string) {
	if value != "" {
		f.field(tag, value)
	}
}

func (f *frame) list(tag byte, values []string) {
	for _, value := range values {
		f.field(tag, value)
	}
}

func (f *frame) number(tag byte, n int) {
	if n > 0 {
		f.field(tag, strconv.Itoa(n))
	}
}

func (f *frame) flag(tag byte, set bool) {
	if set {
		f.field(tag, "")
	}
}

func (f *frame) finish() []byte {
	appendLength(f.bytes[:4], len(f.bytes)-frameHeader)
	return f.bytes
}

func appendLength(b []byte, n int) []byte {
	return append(b, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

func length(s string) uint32 {
	return uint32(s[0])<<24 | uint32(s[1])<<16 | uint32(s[2])<<8 | uint32(s[3])
}

func eachField(body string, visit func(tag byte, value string)) error {
	for body != "" {
		if len(body) < fieldHeader || uint64(length(body[1:])) > uint64(len(body)-fieldHeader) {
			return malformed()
		}
		end := fieldHeader + int(length(body[1:]))
		visit(body[0], body[fieldHeader:end])
		body = body[end:]
	}
	return nil
}

func countFields(body string, wanted byte) (count int) {
	_ = eachField(body, func(tag byte, _ string) { // the decoding pass reports the error
		if tag == wanted {
			count++
		}
	})
	return count
}
