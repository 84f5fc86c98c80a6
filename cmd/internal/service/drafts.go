package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/cmd/internal/trial"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	// maxReplayed counts records of every kind.
	maxReplayed    = 20_000
	maxDifferences = 100
)

// draft reads a text as if it were in the server's file. Its error is a FileErrors, or a Problem.
func (s *Service) draft(text string) (policy.Draft, *policy.Policy, error) {
	ceiling, err := policy.FindCeiling()
	if err != nil {
		return policy.Draft{}, nil, Refuse(api.Conflict, "the machine's ceiling does not load, so no policy can be tried: %v", err)
	}
	d, err := policy.ParseDraft(s.policyFile(), []byte(text))
	return d, ceiling, err
}

// CheckPolicy says what is wrong with a draft. Only an admin learns which of the host's files exist.
func (s *Service) CheckPolicy(ctx context.Context, c Caller, text string) (api.PolicyCheck, error) {
	leave, err := s.oversight.drafts.enter(ctx, c)
	if err != nil {
		return api.PolicyCheck{}, err
	}
	defer leave()
	d, ceiling, err := s.draft(text)
	faults, malformed := errors.AsType[policy.FileErrors](err)
	if err != nil && !malformed {
		return api.PolicyCheck{}, err
	}
	report := api.PolicyCheck{
		OK: !malformed && len(d.Failures) == 0, File: s.policyFile(), Rules: len(d.Policy.Rules),
		Errors: append([]*policy.FileError{}, slices.Concat(faults, d.Failures)...), Warnings: []policy.Warning{}, Tests: append([]policy.TestResult{}, d.Results...),
	}
	if ceiling != nil {
		report.Ceiling = ceiling.File
	}
	if !malformed {
		if report.Warnings = append(report.Warnings, trial.Warnings(d.Policy, ceiling)...); c.may(govern) == nil {
			report.Warnings = append(report.Warnings, trial.FileWarnings(d.Policy)...)
		}
	}
	return report, nil
}

// ExplainPolicy returns what a draft decides, with the server's flags and within the ceiling.
func (s *Service) ExplainPolicy(ctx context.Context, c Caller, q api.PolicyQuestion) (policy.Decision, error) {
	leave, err := s.oversight.drafts.enter(ctx, c)
	if err != nil {
		return policy.Decision{}, err
	}
	defer leave()
	o, err := launch.Options(s.base())
	if err != nil {
		return policy.Decision{}, classify(api.Conflict, err)
	}
	var rules *policy.Classifier
	var decision policy.Decision
	d, ceiling, err := s.draft(q.Text)
	if err == nil {
		rules, err = launch.RulesWith(o, d.Policy, ceiling)
	}
	if err == nil {
		decision, err = trial.Explain(rules, q.Subject, o.Workspace)
	}
	if err != nil {
		return decision, classify(api.Invalid, err)
	}
	return decision, nil
}

// ReplayPolicy compares a draft with the saved policy on the newest records, or with the log if that does not load.
func (s *Service) ReplayPolicy(ctx context.Context, c Caller, r api.ReplayRequest) (api.PolicyReplay, error) {
	return readLog(ctx, s, c, func(log *audit.Log) (found api.PolicyReplay, _ error) {
		o, err := launch.Options(s.base())
		if err != nil {
			return found, classify(api.Conflict, err)
		}
		d, ceiling, err := s.draft(r.Text)
		if err != nil {
			return found, classify(api.Invalid, err)
		}
		o.Adjust(&d.Policy)
		replay := trial.Replay{Draft: trial.Layers{Own: d.Policy, Ceiling: ceiling}}
		if saved, _, err := policy.Find(o.PolicyFile); err == nil {
			o.Adjust(&saved)
			replay.Against = &trial.Layers{Own: saved, Ceiling: ceiling}
		}
		span, err := log.Span(time.Now().Add(-cmp.Or(time.Duration(r.PeriodMS)*time.Millisecond, 7*24*time.Hour)))
		if err != nil {
			return found, err
		}
		first := span.After
		span.After = max(first, span.Before-maxReplayed-1)
		found, err = replay.Run(ctx, log, span)
		found.Partial, found.Differences = span.After > first, found.Differences[:min(len(found.Differences), maxDifferences)]
		for _, d := range found.Differences {
			for i := range d.Examples {
				d.Examples[i].What = auditview.Shorten(d.Examples[i].What)
			}
		}
		return found, err
	})
}
