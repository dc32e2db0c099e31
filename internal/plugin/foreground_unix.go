//go:build unix

package plugin

import "os"

func startProgram(argv []string, attributes *os.ProcAttr) (process *os.Process, kill, release func(), err error) {
	process, err = os.StartProcess(argv[0], argv, attributes)
	return process, func() { _ = process.Kill() }, func() {}, err
}
