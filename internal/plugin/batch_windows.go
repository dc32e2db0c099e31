package plugin

import (
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// maxBatchLine is cmd.exe's limit.
	maxBatchLine = 8191
	// unquotable characters act even between quotes: at once, or when the script
	// passes %* on, uses CALL, or turns on delayed expansion.
	unquotable = "\"%!\r\n"
)

// Launch says how to start the program at argv[0], an absolute path, so that each
// argument arrives as it is. It fails where that cannot be done.
//
// Windows hands a batch file's command line to cmd.exe, which would run the
// calc in x&calc. So that line is written here, by cmd.exe's rules.
func Launch(argv []string) (program string, attributes *syscall.SysProcAttr, err error) {
	script := argv[0]
	if strings.HasSuffix(strings.ToLower(script), ".ps1") {
		return "", nil, fault.New(fault.Usage, "cannot run "+script+": only PowerShell runs its scripts", "put `powershell -File` before it")
	}
	if !IsBatchFile(script) {
		return script, &syscall.SysProcAttr{}, nil
	}
	const hint = "name the program that the batch file starts, or do without that character"
	if strings.ContainsAny(script, `"%`) {
		return "", nil, fault.New(fault.Usage, "cannot run the batch file "+script+": cmd.exe would change its path", "move it to a path without %")
	}
	line := `cmd.exe /d /e:on /v:off /s /c ""` + script + `"`
	for i, arg := range argv[1:] {
		if at := strings.IndexAny(arg, unquotable); at >= 0 { // the rest of it may be secret
			return "", nil, fault.New(fault.Usage, "cannot pass argument "+strconv.Itoa(i+1)+" to the batch file "+script+": cmd.exe would act on the "+strconv.QuoteRune(rune(arg[at]))+" in it", hint)
		}
		line += " " + batchWord(arg) //nolint:modernize // a line is short
	}
	if line += `"`; len([]rune(line)) > maxBatchLine {
		return "", nil, fault.New(fault.Usage, "the arguments of the batch file "+script+" are longer than cmd.exe's limit of 8191 characters", "shorten them, or name the program that the batch file starts")
	}
	return systemDirectory() + `\cmd.exe`, &syscall.SysProcAttr{CmdLine: line}, nil
}

// IsBatchFile reports whether Windows would hand the file to cmd.exe. It drops
// dots and spaces from the end of a name.
func IsBatchFile(path string) bool {
	name := strings.ToLower(strings.TrimRight(path, ". "))
	return strings.HasSuffix(name, ".cmd") || strings.HasSuffix(name, ".bat")
}

// batchWord leaves a plain word bare, since scripts compare %1 with one.
func batchWord(arg string) string {
	const plain = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./\:@+`
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	// The program that gets %* would take a last backslash to escape the quote.
	return `"` + arg + arg[len(strings.TrimRight(arg, `\`)):] + `"`
}

// systemDirectory asks Windows, since a daemon may have neither ComSpec nor PATH.
func systemDirectory() string {
	var path [syscall.MAX_PATH]uint16
	_, _, _ = kernel32.NewProc("GetSystemDirectoryW").Call(uintptr(unsafe.Pointer(&path[0])), uintptr(len(path)))
	return syscall.UTF16ToString(path[:])
}
