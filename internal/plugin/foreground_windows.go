package plugin

import (
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// CreateSuspended is the creation flag of a process that is for [Enclose].
const CreateSuspended = 0x4

// jobLimits is JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits.
type jobLimits struct {
	_     [2]int64
	flags uint32
	_     [15]uint64
}

var (
	createJob     = kernel32.NewProc("CreateJobObjectW")
	setJobLimits  = kernel32.NewProc("SetInformationJobObject")
	assignToJob   = kernel32.NewProc("AssignProcessToJobObject")
	terminateJob  = kernel32.NewProc("TerminateJobObject")
	resumeProcess = syscall.NewLazyDLL("ntdll.dll").NewProc("NtResumeProcess")
)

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

// Enclose puts a suspended process in a job of its own, and lets it run. kill ends
// it with all that it has started. After release, those run on, as an agent must.
func Enclose(process *os.Process) (kill, release func()) {
	const extendedLimits, breakawayOK = 9, 0x800
	job, _, _ := createJob.Call(0, 0)
	limits := jobLimits{flags: breakawayOK} // for a daemon that the program starts
	_, _, _ = setJobLimits.Call(job, extendedLimits, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits))
	_ = process.WithHandle(func(handle uintptr) {
		_, _, _ = assignToJob.Call(job, handle)
		_, _, _ = resumeProcess.Call(handle) // Go has closed its thread's handle
	})
	var mu sync.Mutex // a closed handle's number may be another job's
	kill = func() {
		mu.Lock()
		defer mu.Unlock()
		_, _, _ = terminateJob.Call(job, 1)
		_ = process.Kill() // the system may have refused a job
	}
	return kill, func() {
		mu.Lock()
		defer mu.Unlock()
		_ = syscall.CloseHandle(syscall.Handle(job))
		job = 0
	}
}
