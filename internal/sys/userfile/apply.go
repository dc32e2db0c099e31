package userfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Change is new content for a file that was read without a lock.
type Change struct {
	Path string
	// Old is what was read, or nil for a file that is to be made.
	Old, New []byte
	Options  Options
}

// Apply makes all of the changes or none. It fails with [ErrChanged] if a file
// is no longer as it was read. Several names for one file need the same content.
func Apply(ctx context.Context, changes []Change) error {
	changes, err := distinct(changes)
	if err != nil {
		return err
	}
	files := make([]*File, len(changes))
	for i, change := range changes {
		files[i] = &File{name: change.Path, options: change.Options, content: change.Old, known: true}
	}
	if err := lockAll(ctx, files); err != nil {
		return err
	}
	defer unlockAll(files)
	saves := make([]*staged, len(files))
	for i, f := range files {
		if saves[i], err = f.stage(changes[i].New); err != nil {
			return err
		}
		defer saves[i].discard()
	}
	for i, s := range saves {
		if err := s.commit(); err != nil {
			for _, unused := range saves[i:] { // which makes room
				unused.discard()
			}
			return errors.Join(err, restore(files[:i], changes))
		}
	}
	return nil
}

// ApplyStages is [Apply] for changes that must reach the disk in order. A file may
// be in several stages. If one stage fails, those before it are undone.
func ApplyStages(ctx context.Context, stages [][]Change) error {
	for i, stage := range stages {
		err := Apply(ctx, stage)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(stages[:i]) {
			if failure := undo(context.WithoutCancel(ctx), done); failure != nil { // going on would break the order
				return errors.Join(err, fmt.Errorf("some files stay changed: %w", failure))
			}
		}
		return err
	}
	return nil
}

func undo(ctx context.Context, changes []Change) (err error) {
	var reversed []Change
	for _, change := range changes {
		if change.Old != nil {
			reversed = append(reversed, Change{change.Path, change.New, change.Old, change.Options})
		} else if failure := Remove(change.Path); !errors.Is(failure, os.ErrNotExist) { // it may be listed twice
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, Apply(ctx, reversed))
}

// Tidy removes the placeholder that a killed process left when it made the file.
// Once the file exists, nobody locks that.
func Tidy(path string) {
	if _, err := os.Lstat(path); err == nil {
		_ = os.Remove(workingFile(path, "lock")) // there is usually none
	}
}

func restore(files []*File, changes []Change) (err error) {
	for i, f := range files {
		var failure error
		if changes[i].Old != nil {
			failure = f.Save(changes[i].Old)
		} else if f.content != nil {
			failure = Remove(f.path)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s stays changed: %w", f.name, failure))
		}
	}
	return err
}

func distinct(changes []Change) (kept []Change, err error) {
	type seen struct {
		identity
		Change
	}
	alike := map[likeness][]seen{}
	for _, change := range changes {
		id := identify(change.Path)
		others := alike[id.likeness]
		switch i := slices.IndexFunc(others, func(other seen) bool { return id.is(other.identity) }); {
		case i < 0:
			kept, alike[id.likeness] = append(kept, change), append(others, seen{id, change})
		case !same(others[i].New, change.New):
			return nil, fmt.Errorf("%s and %s are one file, and need different changes", others[i].Path, change.Path)
		}
	}
	return kept, nil
}
