package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	q "app/probe"
)

type probe struct{}

func (probe) Echo(_ context.Context, _ q.Call, sample q.Sample) (q.Sample, error) {
	if len(sample.Ints) == 0 {
		sample.Ints, sample.Counts = nil, nil
	}
	return sample, nil
}

func (probe) Introduce(_ context.Context, call q.Call, figure q.Figure, by int64) ([]string, error) {
	sum := figure.Rect.V0 - figure.Rect.V1 + by
	return strings.Fields(fmt.Sprintln(call.Key, call.Attempt, call.Instance, call.Version, call.Deadline.UnixMilli(), call.Token, sum)), nil
}

func (probe) Rest(context.Context, q.Call) error { return nil }

func (probe) Act(_ context.Context, call q.Call, how string) (q.Figure, error) {
	switch how {
	case "retry":
		return q.Figure{}, fmt.Errorf("wrapped: %w", q.Retry{Reason: "busy", After: 2 * time.Second})
	case "fail":
		return q.Figure{}, &q.Failed{Why: "no such account"}
	case "later":
		_ = os.WriteFile("later.txt", []byte(fmt.Sprintln(call.Key, call.Attempt, call.Token)), 0o600)
		return q.Figure{}, q.ErrLater
	case "misfit":
		return q.Figure{Label: &q.FigureLabel{Text: "\xff"}}, nil
	}
	return q.Figure{}, errors.New("boom")
}

func (probe) Drive(ctx context.Context, _ q.Call, url string, token string, name string) (seen []string, err error) {
	daemon := q.Daemon{URL: url, Token: token}
	if err = q.TallyFlow.Start(ctx, daemon, name, q.Tally{Start: 1 << 53}); err != nil {
		return nil, err
	}
	for _, instance := range []string{name, "nobody"} {
		_, err = q.TallyFlow.Result(ctx, daemon, instance, 0)
		seen = append(seen, err.(q.DaemonError).Code)
	}
	if err = q.TallyAmountsInbox.Send(ctx, daemon, name, 1, "m"); err != nil {
		return nil, err
	}
	reply, err := q.TallyQuestionsInbox.Ask(ctx, daemon, name, q.ColourDarkBlue, "q", 20*time.Second)
	if err != nil {
		return nil, err
	}
	result, err := q.TallyFlow.Result(ctx, daemon, name, 20*time.Second)
	return append(seen, reply.Label.Text, string(*reply.Label.Colour), fmt.Sprint(*result.Ok)), err
}

func (probe) Finish(ctx context.Context, _ q.Call, url string, key string, attempt int64, token string) error {
	earlier := q.Call{Key: key, Attempt: attempt, Token: token}
	return q.ActStep.Answer(ctx, q.Daemon{URL: url}, earlier, q.Figure{Rect: &q.FigureRect{V0: 2, V1: 3}})
}

func main() {
	handler, err := q.NewProbeHandler(os.Getenv("SECRET"), probe{})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), handler))
}
