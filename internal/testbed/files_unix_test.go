//go:build unix

package testbed

import (
	"os/exec"
	"strings"
	"sync"
	"testing"
)

func TestAProgramRunsAsSoonAsItIsWritten(t *testing.T) {
	script := "#!/bin/sh\nexit\n" + strings.Repeat("#", 1<<20) // long, so that others fork during the write
	var writers sync.WaitGroup
	for range 8 {
		path := t.TempDir() + "/program"
		writers.Go(func() {
			for range 40 {
				err := WriteProgram(path, script, 0o700)
				if err == nil {
					err = exec.Command(path).Run()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}
