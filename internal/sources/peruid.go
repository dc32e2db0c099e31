package sources

// PerUID is a source that can issue a separate credential to each of a
// sidecar's callers. A target of any other source may not set per-uid.
type PerUID interface {
	// ForUID returns the source that serves this uid: a copy that puts the uid
	// where the cluster will see it, or else the receiver itself. The daemon keeps
	// each uid's credential apart either way, and shares the logins whose inputs
	// are equal. It uses no I/O, and fails only if the settings rule out per-uid.
	ForUID(uid uint32) (Source, error)
}
