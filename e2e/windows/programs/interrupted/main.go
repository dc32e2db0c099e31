//go:build windows

// Command interrupted presses Ctrl-C on its own console, as a person would while
// Terraform runs. It prints its KUBECONFIG, and exits with 40 plus the interrupts
// that it got.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/windows"
)

func main() {
	interrupts := make(chan os.Signal, 8)
	signal.Notify(interrupts, os.Interrupt)
	fmt.Print(os.Getenv("KUBECONFIG"))
	if err := windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	<-interrupts
	time.Sleep(300 * time.Millisecond) // saving its state
	if _, err := os.Stat(os.Getenv("KUBECONFIG")); err != nil {
		os.Exit(2)
	}
	os.Exit(41 + len(interrupts))
}
