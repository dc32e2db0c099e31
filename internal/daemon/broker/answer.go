package broker

import (
	"context"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// minAnswerAge spaces out the runs of a helper whose answers are all refused.
const minAnswerAge = 500 * time.Millisecond

// withAnswer runs work under the plan for the helper's present answer, if the
// target has a helper. If work wants a new login, the helper is asked once more.
func withAnswer[T any](ctx context.Context, b *Broker, call Call, work func(Call) (T, error)) (done T, err error) {
	helper := call.Identity.Helper
	if helper == nil {
		return work(call)
	}
	first, again := call, call
	if first.Plan, err = b.answered(ctx, call, time.Time{}); err != nil {
		return done, err
	}
	if done, err = work(first); helper.EveryCall || !fault.Is(err, fault.LoginRequired) || fault.IsAbout(err, fault.InteractiveLogin) {
		return done, err
	}
	if again.Plan, _ = b.answered(ctx, call, time.Now().Add(-minAnswerAge)); again.Plan == nil || again.isFor(*first.answer) {
		return done, err
	}
	return work(again)
}

// answered returns the plan for the helper's answer, which is no older than since.
func (b *Broker) answered(ctx context.Context, call Call, since time.Time) (*Plan, error) {
	req, last := b.helperRequest(call), b.helpers.lastPlan(call.Plan)
	req.Since = since
	if call.Identity.Helper.EveryCall {
		req.Since, req.NeedsCaller, req.Inputs, last = call.Began, true, derive(req.Inputs, call.Began.String()), nil
	}
	var session cache.Item[result]
	var hasSession, hasCredential bool
	if last != nil {
		_, hasCredential = b.cache.Peek(last.issue.key.Name)
		req.AwaitRefresh = !hasCredential
		session, hasSession = b.cache.Peek(last.logins[0].key.Name)
	}
	// A session outlives the keys that obtained it. Keep one that took a person,
	// and any while the helper fails. A credential can outlive both, since each
	// has its own margin.
	if hasSession && session.Unrepeatable {
		return last, nil
	}
	item, err := b.cache.Get(ctx, req)
	switch {
	case err == nil && last != nil && last.isFor(*item.Value.Login):
		return last, nil
	case err == nil:
		return b.helpers.use(call.Plan, *item.Value.Login), nil
	case (hasSession || hasCredential) && ctx.Err() == nil && !errors.Is(err, cache.ErrAbandoned):
		return last, nil
	}
	return nil, err
}

func (b *Broker) helperRequest(call Call) cache.Request[result] {
	helper := call.Identity.Helper
	return b.request(call, func(p *Plan) stepKey { return p.helper }, func(ctx context.Context, from attempt) (cache.Item[result], error) {
		isRefresh := from.previous != nil
		answer, err := runHelper(ctx, b, call, call.helper, call.Foreground != nil && !isRefresh, func(inForeground bool) (sources.Login, error) {
			if inForeground {
				return answerInForeground(ctx, call)
			}
			ctx, cancel := context.WithTimeout(ctx, max(call.Timeout, minStepTimeout))
			defer cancel()
			return helper.Run(ctx, call.caller())
		})
		if err != nil {
			return cache.Item[result]{}, asLoginError(err)
		}
		if isRefresh && !helper.EveryCall && !call.Identity.InteractiveLogin { // so that the next caller need not wait
			next := call
			next.Plan, next.Foreground = call.with(answer), nil
			b.cache.Prefetch(b.credentialRequest(next))
		}
		return answerItem(answer, call.Target.Refresh, time.Now()), nil
	})
}

func answerInForeground(ctx context.Context, call Call) (sources.Login, error) {
	c, helper := call.caller(), call.Identity.Helper
	program, found := c.LookPath(helper.Command[0])
	if !found {
		return sources.Login{}, caller.MissingProgram(helper.Command[0])
	}
	output, err := call.Foreground(ctx, append([]string{program}, helper.Command[1:]...), c.ProgramEnv(helper.Env...))
	if fault.Is(err, fault.LoginRequired) { // its own messages are on the terminal
		err = fault.New(fault.LoginRequired, err.Error(), "")
	}
	if err != nil {
		return sources.Login{}, err
	}
	return helper.Parse([]byte(output))
}
