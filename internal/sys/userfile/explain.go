package userfile

import (
	"errors"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// Explain gives this package's errors their fix, after a message such as
// "cannot save the schema". Those of the caller's own functions have theirs.
func Explain(err error, message string) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil {
		return err
	}
	hint := "check the path, and that you may write there"
	switch busy, isBusy := errors.AsType[*BusyError](err); {
	case isBusy && busy.LockFile != "":
		hint = "try again; if none is, remove " + busy.LockFile
	case isBusy || errors.Is(err, ErrChanged):
		hint = "try again"
	case errors.Is(err, errHeldOpen):
		hint = "close it there, and try again"
	case sys.IsDiskFull(err):
		hint = "free some space on that disk"
	}
	return fault.Wrap(fault.Other, err, message, hint)
}
