package sys

import (
	"bufio"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

func TestAReadOfAConsoleWaitsForTypingAndCanBeCalledOff(t *testing.T) {
	if os.Getenv(roleVariable) != "console" { // it needs one of its own
		self, _ := os.Executable()
		var output strings.Builder
		cmd := Command(t.Context(), self, "-test.run="+t.Name(), "-test.timeout=20s")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"=console"), &output, &output
		if err := RunUnattended(cmd); err != nil {
			t.Errorf("%v\n%s", err, &output)
		}
		return
	}
	input, err := os.OpenFile("CONIN$", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	press := func(keys string, down int32) {
		for _, key := range keys {
			event := consoleEvent{kind: windows.KEY_EVENT, down: down, repeats: 1, character: uint16(key)}
			if key == '\r' {
				event.key = windows.VK_RETURN
			}
			pressKey(input, event)
		}
	}
	if press("\r", 0); HasInput(input, 20*time.Millisecond) {
		t.Error("the release of a key counts as typing")
	}
	if press("half", 1); !HasInput(input, time.Minute) {
		t.Fatal("typing does not count")
	}
	lines := make(chan string, 1)
	read := func() {
		line, _ := bufio.NewReader(input).ReadString('\n')
		lines <- line
	}
	go read()
	if !EndLine(input) || <-lines != "half\r\n" {
		t.Error("the read did not end with what was typed")
	}
	press("next\r", 1)
	go read()
	if <-lines != "next\r\n" {
		t.Error("the next reader did not get the next line")
	}
}
