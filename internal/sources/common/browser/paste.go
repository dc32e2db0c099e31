package browser

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	pastePrompt = "If your browser cannot load the page that it ends at, paste that address"
	// pasteDelay spares the question to one whose browser comes straight back. That
	// a browser was opened does not show where: $BROWSER may lead out of a container.
	pasteDelay = 10 * time.Second
	// maxBlanks ends the asking at the end of the input.
	maxBlanks = 3
)

// askForRedirect lets the person bring the redirect from a browser that cannot
// reach this machine. It returns nil if they do not.
func askForRedirect(ctx context.Context, person sources.Person, state string) url.Values {
	if person.HasBrowser() {
		select {
		case <-ctx.Done():
		case <-time.After(pasteDelay):
		}
	}
	for blanks := 0; blanks < maxBlanks && ctx.Err() == nil && person.AtTerminal(); {
		line, err := person.Ask(ctx, pastePrompt)
		if form := queryOf(line); err != nil {
			blanks++
		} else if answers(form, state) {
			return form
		} else {
			person.Tell("that is not this login's answer: copy the whole address, which holds code= and state=")
		}
	}
	return nil
}

// queryOf also takes an address without its scheme, as browsers show it.
func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	query, _, _ = strings.Cut(query, "#")
	form, _ := url.ParseQuery(query)
	return form
}

// AskForCode is for a page that shows the person a code, and sends the browser
// nowhere that we listen. It also takes the address that holds one.
func AskForCode(ctx context.Context, person sources.Person, page, state string) (url.Values, error) {
	if err := person.Visit(ctx, page); err != nil {
		return nil, err
	}
	line, err := person.Ask(ctx, "Code")
	if err != nil {
		return nil, err
	}
	if form := queryOf(line); answers(form, state) {
		return granted(form)
	} else if form.Has("state") {
		return nil, unfinished("that address is another login's; try again")
	}
	return url.Values{"code": {line}}, nil
}
