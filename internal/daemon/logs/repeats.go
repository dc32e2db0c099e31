package logs

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// repeatWindow is how long the repeats of a warning are counted before they are told.
	repeatWindow = 5 * time.Minute
	// maxRepeats bounds the distinct warnings being counted. Others are logged each time.
	maxRepeats = 1024
)

// incidental matches what differs between two occurrences of one error: a
// request's id, or the port that a connection came from.
var incidental = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|:\d+->`)
})

// Repeats is a handler that passes on a warning or an error once, and then only
// how often it has come again, as the attribute "repeated".
type Repeats struct {
	slog.Handler

	mu     sync.Mutex
	counts map[string]*repeat
}

type repeat struct {
	latest slog.Record
	count  int
	timer  *time.Timer
}

// CountRepeats wraps a handler. Loggers made with [slog.Logger.With] bypass the count.
func CountRepeats(next slog.Handler) *Repeats {
	return &Repeats{Handler: next, counts: map[string]*repeat{}}
}

// Handle implements [slog.Handler].
func (r *Repeats) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn && r.counted(record) {
		return nil
	}
	return r.Handler.Handle(ctx, record)
}

func (r *Repeats) counted(record slog.Record) bool {
	key := keyOf(record)
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.counts[key]
	switch {
	case seen != nil:
		seen.latest = record.Clone()
		seen.count++
	case len(r.counts) < maxRepeats:
		r.counts[key] = &repeat{timer: time.AfterFunc(repeatWindow, func() { r.tell(key) })}
	}
	return seen != nil
}

func keyOf(record slog.Record) string {
	words := []string{record.Message}
	record.Attrs(func(attr slog.Attr) bool {
		if kind := attr.Value.Kind(); kind != slog.KindTime && kind != slog.KindDuration {
			words = append(words, attr.Value.Resolve().String())
		}
		return true
	})
	return incidental().ReplaceAllString(strings.Join(words, "\x00"), "")
}

// tell logs a warning's count, and forgets one that has not come again.
func (r *Repeats) tell(key string) {
	r.mu.Lock()
	seen := r.counts[key]
	if seen == nil || seen.count == 0 {
		delete(r.counts, key)
		r.mu.Unlock()
		return
	}
	record := seen.latest
	record.AddAttrs(slog.Int("repeated", seen.count))
	seen.count = 0
	seen.timer.Reset(repeatWindow)
	r.mu.Unlock()
	_ = r.Handler.Handle(context.Background(), record)
}

// Flush logs the counts that have yet to be told.
func (r *Repeats) Flush() {
	r.mu.Lock()
	keys := slices.Sorted(maps.Keys(r.counts))
	r.mu.Unlock()
	for _, key := range keys {
		r.tell(key)
	}
}
