package testbed

import (
	"context"
	"errors"
)

// Person stands in for the one at the terminal, in a source's own tests.
type Person struct {
	// Types is the answer to every question.
	Types string
	// Visits is what they do with a login page. Without it they have no browser.
	Visits func(page string) error
}

// Ask returns Types.
func (p Person) Ask(context.Context, string) (string, error) {
	if p.Types == "" {
		return "", errors.New("unexpected prompt")
	}
	return p.Types, nil
}

// AskSecret returns Types.
func (p Person) AskSecret(ctx context.Context, prompt string) (string, error) {
	return p.Ask(ctx, prompt)
}

// AtTerminal spares them the questions that need no answer.
func (Person) AtTerminal() bool { return false }

// Tell shows nothing.
func (Person) Tell(string) {}

// HasBrowser reports whether Visits is set.
func (p Person) HasBrowser() bool { return p.Visits != nil }

// Visit calls Visits.
func (p Person) Visit(_ context.Context, page string) error {
	if p.Visits == nil {
		return errors.New("unexpected login page")
	}
	return p.Visits(page)
}

// Run fails.
func (Person) Run(context.Context, ...string) error { return errors.New("unexpected program") }
