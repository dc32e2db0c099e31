//go:build windows

// Typist runs a command in its own console, and answers its prompts. It then
// prints the screen, the exit code, and whether the console still echoes.
//
// Usage: typist [PROMPT KEYS]... -- COMMAND [ARGUMENT...]
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var kernel32 = windows.NewLazySystemDLL("kernel32.dll")

func main() {
	input, _ := os.OpenFile("CONIN$", os.O_RDWR, 0)
	output, err := os.OpenFile("CONOUT$", os.O_RDWR, 0)
	if err != nil {
		log.Fatal(err)
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for the command
	end := slices.Index(os.Args, "--")
	cmd := exec.Command(os.Args[end+1], os.Args[end+2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, output
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	time.AfterFunc(30*time.Second, func() {
		_ = cmd.Process.Kill()
		log.Fatalf("it is stuck at:\n%s", screen(output))
	})
	go func() {
		for step := range slices.Chunk(os.Args[1:end], 2) {
			for !strings.Contains(screen(output), step[0]) {
				time.Sleep(20 * time.Millisecond)
			}
			press(input, step[1])
		}
	}()
	_ = cmd.Wait()
	var modes uint32
	_ = windows.GetConsoleMode(windows.Handle(input.Fd()), &modes)
	fmt.Printf("%s\nexit %d, echo %v\n", screen(output), cmd.ProcessState.ExitCode(), modes&windows.ENABLE_ECHO_INPUT != 0)
}

func screen(output *os.File) string {
	cells, count := make([]uint16, 4000), uint32(0)
	_, _, _ = kernel32.NewProc("ReadConsoleOutputCharacterW").Call(output.Fd(), uintptr(unsafe.Pointer(&cells[0])), uintptr(len(cells)), 0, uintptr(unsafe.Pointer(&count)))
	return strings.Join(strings.Fields(windows.UTF16ToString(cells[:count])), " ")
}

func press(input *os.File, keys string) {
	if keys == "^C" {
		_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0)
		return
	}
	for _, key := range keys {
		event := [10]uint16{0: windows.KEY_EVENT, 2: 1, 4: 1, 7: uint16(key)} // an INPUT_RECORD: down, once
		if key == '\r' {
			event[5] = windows.VK_RETURN
		}
		var count uint32
		_, _, _ = kernel32.NewProc("WriteConsoleInputW").Call(input.Fd(), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count)))
	}
}
