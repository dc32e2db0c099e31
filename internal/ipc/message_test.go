package ipc

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func bodyOf(frame []byte) (string, error) {
	return (&Reader{From: bytes.NewReader(frame), Limit: MaxBody}).ReadFrame()
}

var sampleRequest = Request{
	Op: OpGet, Args: []string{"get", "", "pröd"}, Env: []string{"A=1", "B=line\nbreak"}, Dir: "/work",
	ExecInfo: "{}", Parent: 42, Terminal: true, Timeout: 1500 * time.Millisecond, Payload: `{"all":true}`, RunDir: "/tmp/kube-cred-run-1",
}

// A job's plugin and its sidecar can be of different releases, so these bytes
// may never change within a protocol version.
func TestVersion1Bytes(t *testing.T) {
	request := "KC\x01\x00\x00\x00\x00\x20" + "\x01\x00\x00\x00\x03get" + "\x02\x00\x00\x00\x03get" + "\x02\x00\x00\x00\x04prod" + "\x06\x00\x00\x00\x0242"
	if got := (&Request{Op: OpGet, Args: []string{"get", "prod"}, Parent: 42}).Encode(); string(got) != request {
		t.Errorf("request = %q, want %q", got, request)
	}
	response := "KC\x01\x00\x00\x00\x00\x15" + "\x0c\x00\x00\x00\x015" + "\x0d\x00\x00\x00\x02no" + "\x0e\x00\x00\x00\x03ask"
	if got := (&Response{Err: fault.New(fault.Refused, "no", "ask")}).Encode(); string(got) != response {
		t.Errorf("response = %q, want %q", got, response)
	}
}

func TestFramesSurviveAnySplitting(t *testing.T) {
	large := sampleRequest
	large.Env = []string{"BIG=" + strings.Repeat("x", 100_000)}
	stream := bytes.NewReader(append(large.Encode(), sampleRequest.Encode()...))
	frames := Reader{From: iotest.HalfReader(stream), Limit: MaxBody}
	for _, want := range []Request{large, sampleRequest} {
		body, err := frames.ReadFrame()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := DecodeRequest(body); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("a request of %d bytes came back changed: %v", len(body), err)
		}
	}
	if _, err := frames.ReadFrame(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last frame: %v, want EOF", err)
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	got, err := DecodeRequest("\xf0\x00\x00\x00\x03new" + "\x01\x00\x00\x00\x03get")
	if err != nil || got.Op != OpGet {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUnacceptableFrames(t *testing.T) {
	for name, tc := range map[string]struct {
		frame string
		code  fault.Code
		says  string
	}{
		"another protocol": {"GET / HTTP/1.1\r\n", fault.NoDaemon, "does not speak"},
		"a later version":  {"KC\x07\x00\x00\x00\x00\x00", fault.NoDaemon, "version 7 and this program version 1"},
		"past the limit":   {"KC\x01\x00\x00\x20\x00\x01", fault.Usage, "2048 KiB"},
	} {
		if _, err := bodyOf([]byte(tc.frame)); !fault.Is(err, tc.code) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%s: %v, want code %d and %q", name, err, tc.code, tc.says)
		}
	}
	if _, err := DecodeRequest("\x01\xff\xff\xff\xffget"); err == nil {
		t.Error("a field longer than its body was accepted")
	}
}

// roundTrips checks that whatever decodes also encodes to the same message.
func roundTrips[T any](t *testing.T, frame []byte, decode func(string) (*T, error), encode func(*T) []byte) {
	t.Helper()
	body, err := bodyOf(frame)
	if err != nil {
		return
	}
	first, err := decode(body)
	if err != nil {
		return
	}
	if body, err = bodyOf(encode(first)); err != nil {
		t.Fatal(err)
	}
	if second, err := decode(body); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("%+v came back as %+v, %v", first, second, err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(sampleRequest.Encode())
	f.Fuzz(func(t *testing.T, frame []byte) { roundTrips(t, frame, DecodeRequest, (*Request).Encode) })
}

func FuzzResponse(f *testing.F) {
	f.Add((&Response{Kind: Run, Program: []string{"/bin/x", ""}, Env: []string{"A=1"}, Interactive: true}).Encode())
	f.Add((&Response{Output: "text", Err: fault.New(fault.NotFound, "gone", "look")}).Encode())
	f.Fuzz(func(t *testing.T, frame []byte) { roundTrips(t, frame, DecodeResponse, (*Response).Encode) })
}
