package testbed

import (
	"path/filepath"
	"strings"
	"testing"
)

// HomeEnv returns the NAME=VALUE pairs that make a directory the home, on any system.
func HomeEnv(home string) []string {
	return []string{"HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + filepath.Join(home, ".config"), "LOCALAPPDATA=" + filepath.Join(home, ".local")}
}

// WriteScript writes the one of two scripts that this system runs, and returns its
// path, to which a batch file adds .cmd.
func WriteScript(tb testing.TB, path, sh, batch string) string {
	tb.Helper()
	if Exe == "" {
		return WriteFile(tb, path, "#!/bin/sh\n"+sh)
	}
	return WriteFile(tb, path+".cmd", strings.ReplaceAll("@echo off\n"+batch+"\n", "\n", "\r\n"))
}
