package plugin

import (
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// CreateSuspended is the creation flag of a process that is for [Enclose].
const CreateSuspended = 0x4

// startProgram's kill ends the program's children too: a batch file's process is only cmd.exe.
func startProgram(argv []string, attributes *os.ProcAttr) (process *os.Process, kill, release func(), err error) {
	program, system, err := Launch(argv)
	if err != nil {
		return nil, nil, nil, err
	}
	system.CreationFlags, attributes.Sys = CreateSuspended, system
	if process, err = os.StartProcess(program, argv, attributes); err != nil {
		return nil, nil, nil, err
	}
	kill, release = Enclose(process)
	return process, kill, release, nil
}

// jobLimits is JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits.
type jobLimits struct {
	_     [2]int64
	flags uint32
	_     [15]uint64
}

// Enclose puts a suspended process in a job of its own, and lets it run. kill ends
// it with all that it has started. After release, those run on, as an agent must.
func Enclose(process *os.Process) (kill, release func()) {
	const extendedLimits, breakawayOK = 9, 0x800
	job, _, _ := systemCall("CreateJobObjectW").Call(0, 0) // without one, kill still ends the process itself
	limits := jobLimits{flags: breakawayOK}                // for a daemon that the program starts
	_, _, _ = systemCall("SetInformationJobObject").Call(job, extendedLimits, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits))
	_ = process.WithHandle(func(handle uintptr) {
		_, _, _ = systemCall("AssignProcessToJobObject").Call(job, handle)
		_, _, _ = syscall.NewLazyDLL("ntdll.dll").NewProc("NtResumeProcess").Call(handle) // Go has closed its thread's handle
	})
	var mu sync.Mutex // a closed handle's number may be another job's
	kill = func() {
		mu.Lock()
		defer mu.Unlock()
		_, _, _ = systemCall("TerminateJobObject").Call(job, 1)
		_ = process.Kill()
	}
	return kill, func() {
		mu.Lock()
		defer mu.Unlock()
		_ = syscall.CloseHandle(syscall.Handle(job))
		job = 0
	}
}
