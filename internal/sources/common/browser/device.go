package browser

import (
	"context"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// pollStep is RFC 8628's default interval, and what a request to slow down adds.
const pollStep = 5 * time.Second

// maxOutages is how many polls in a row may go unanswered.
const maxOutages = 3

// A poll returns these for the answers of the same names.
var (
	ErrPending  = errors.New("authorization_pending")
	ErrSlowDown = errors.New("slow_down")
	ErrExpired  = errors.New("expired_token")
)

// DeviceCode is a login that the person approves in a browser on any machine.
type DeviceCode struct {
	Page, Code string
	// Interval and Life are zero if the provider named none.
	Interval, Life time.Duration
}

// Show tells the person where to go, for a library that does its own polling.
func (d DeviceCode) Show(ctx context.Context, person sources.Person) error {
	if err := person.Visit(ctx, d.Page); err != nil {
		return err
	}
	person.Tell("enter this code there, or check that the page shows it: " + d.Code)
	return nil
}

// AwaitDevice shows the code, and polls until the provider has an answer.
func AwaitDevice[T any](ctx context.Context, person sources.Person, d DeviceCode, poll func(context.Context) (T, error)) (none T, err error) {
	if err := d.Show(ctx, person); err != nil {
		return none, err
	}
	if d.Life > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.Life)
		defer cancel()
	}
	if d.Interval <= 0 {
		d.Interval = pollStep
	}
	for outages := 0; ; {
		select {
		case <-ctx.Done():
			return none, unfinished("try again")
		case <-time.After(d.Interval):
		}
		switch granted, err := poll(ctx); {
		case err == nil:
			return granted, nil
		case errors.Is(err, ErrExpired) || ctx.Err() != nil:
			return none, unfinished("try again")
		case errors.Is(err, ErrSlowDown):
			d.Interval, outages = d.Interval+pollStep, 0
		case errors.Is(err, ErrPending):
			outages = 0
		case fault.Is(err, fault.Unavailable) && outages < maxOutages:
			outages++
		default:
			return none, err
		}
	}
}
