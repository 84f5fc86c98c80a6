package watch

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

func TestAWatchThatIsNotArmedOnlyNotifies(t *testing.T) {
	s := newSite(t, "")
	quiet, w := s.watch(func(c *Config) { c.NotifyOnly = true }), s.watch()
	equal(t, quiet.Arm(true), false)
	w.Arm(false)
	thread := s.ask(wish)
	s.scan(quiet)
	s.scan(w)
	w.Arm(true)
	s.scan(w)
	s.has(thread)
	equal(t, s.told(`designer handed over "`+wish), 2)
	equal(t, s.trace(thread)+s.stages(), "armed:notified armed:notified")
}

func TestArmingAndModeAreCheckedAtEveryStage(t *testing.T) {
	for stage, asked := range map[string]string{"triage": "triage", "analyst": "triage analyst", "patch": "triage analyst analyst patch"} {
		for _, gate := range []string{"armed", "plan mode", "killed"} {
			t.Run(gate+" at "+stage, func(t *testing.T) {
				s := newSite(t, "")
				w := s.watch()
				session := w.session
				shut, open := func() { w.Arm(false) }, func() { w.Arm(true) }
				switch gate {
				case "plan mode":
					shut, open = func() { s.setPolicy("mode: plan") }, func() { s.setPolicy("") }
				case "killed":
					shut, open = func() { must(s.admin.Kill(s.ctx, session, api.Kill{})) }, func() { must(s.admin.Revive(s.ctx, session)) }
				}
				s.during(stage, shut)
				thread := s.ask(wish)
				s.scan(w)
				s.scan(w)
				equal(t, s.stages(), asked)
				equal(t, s.version(), 1)
				equal(t, strings.Count(s.trace(thread), gate), 1)
				open()
				s.scan(w)
				s.has(thread, "On it", "version 2")
			})
		}
	}
}

func TestAScanIsNotCurrentOnceTheWatchWasDisarmed(t *testing.T) {
	s := newSite(t, "")
	w := s.watch()
	first, second := s.ask("Why?"), s.ask("How?")
	s.during("triage", func() { w.Arm(false); w.Arm(true) })
	s.scan(w)
	s.has(first)
	s.has(second)
	s.scan(w)
	s.has(first, "fair")
	s.has(second, "fair")
}

func TestPlanModeNotifiesOnce(t *testing.T) {
	s := newSite(t, "rules: [{deny: Artifact}]")
	w := s.watch(func(c *Config) { c.Session.Plan = true })
	first, second := s.ask(wish), s.ask(wish)
	s.scan(w)
	equal(t, s.scan(w), retry)
	equal(t, s.told("plan mode"), 1)
	equal(t, s.trace(first)+" "+s.trace(second)+s.stages(), "plan mode:held plan mode:held")
}

func TestTheProbe(t *testing.T) {
	s := newSite(t, "rules: [{ask: Artifact(reply)}]")
	w := s.watch()
	asked := s.ask(wish)
	s.scan(w)
	equal(t, s.trace(asked), "probe:ask")
	equal(t, s.told("has only notified"), 1)
	equal(t, len(must(s.admin.Approvals(s.ctx, "", ""))), 0)

	s.setPolicy("hooks: [{tools: [Artifact], command: [sh, -c, 'grep -q dry_run && exit 2']}]")
	denied := s.ask(wish)
	s.scan(w)
	equal(t, s.trace(denied), "probe:deny")

	s.setPolicy("")
	s.scan(w)
	s.has(asked)
	s.has(denied)
	equal(t, s.stages(), "")
}

func TestThreeDenialsPauseAThread(t *testing.T) {
	s := newSite(t, "rules: [{deny: Artifact(reply * t1)}]")
	w := s.watch()
	thread := s.ask("Why?")
	for range 3 {
		s.scan(w)
		s.askAgain(thread)
	}
	s.setPolicy("")
	s.write(thread, "That is no way round it.")
	s.scan(w)
	s.scan(w)
	equal(t, s.trace(thread), "probe:deny probe:deny probe:deny breaker:paused")

	other := s.ask("How?")
	s.scan(w)
	s.has(other, "fair")
	s.scan(w)
	s.has(thread, "fair")
}

func TestThreeRepliesIn30SecondsOpenTheBreaker(t *testing.T) {
	s := newSite(t, "")
	w := s.watch()
	// A scan's dwell takes two seconds.
	spaced := s.ask("Why?")
	for range 4 {
		s.scan(w)
		s.clock.Advance(13 * time.Second)
		s.askAgain(spaced)
	}
	s.scan(w)
	s.has(spaced, "fair", "fair", "fair", "fair", "fair")

	thread := s.ask("replace Get with Get")
	for range 3 {
		s.scan(w)
		s.clock.Advance(12 * time.Second)
		s.askAgain(thread)
	}
	s.clock.Advance(time.Hour)
	s.scan(w)
	s.has(thread, "On it", "", "On it", "", "On it", "")
	contains(t, s.trace(thread), "reply:posted breaker:reply loop")

	s.write(thread, "I am still here.")
	s.scan(w)
	s.has(thread, "", "", "", "", "", "", "On it", "")
}

func TestTheHourlyQuotaSlidesAndOutlastsARestart(t *testing.T) {
	s := newSite(t, "")
	two := func(c *Config) { c.Turns = 2 }
	w := s.watch(two)
	s.ask("1")
	s.scan(w)
	s.clock.Advance(10*time.Minute - dwell)
	second, third, fourth := s.ask("2"), s.ask("3"), s.ask("4")
	s.scan(w)
	s.has(second, "fair")
	w.state.close()

	s.clock.Advance(50*time.Minute - time.Second)
	w = s.watch(two)
	equal(t, s.scan(w), time.Second)
	equal(t, s.trace(third), "quota:held")
	s.clock.Advance(time.Second)
	s.scan(w)
	s.has(third, "fair")
	s.has(fourth)
	s.clock.Advance(10 * time.Minute)
	s.scan(w)
	s.has(fourth, "fair")
	equal(t, s.told("turns for the hour"), 1)
	equal(t, New(Config{}).Turns, 60)
}

func TestThePolicysBrakesPutAReplyOff(t *testing.T) {
	s := newSite(t, "brakes: {calls_per_hour: 1}")
	w := s.watch()
	thread := s.ask("Why?")
	s.scan(w)
	contains(t, s.trace(thread), "reply:braked")
	s.setPolicy("")
	s.scan(w)
	s.has(thread, "fair")
	equal(t, s.stages(), "triage reply")
}

func TestRechecks(t *testing.T) {
	for outcome, overtake := range map[string]func(*site){
		"withdrawn": func(s *site) { must(s.designer.Withdraw(s.ctx, s.id, "t1c1")) },
		"summoned anew": func(s *site) {
			must(s.designer.Comment(s.ctx, s.id, published.NewComment{Thread: "t1", Text: "No, wait.", ToAgent: true}))
		},
		"answered by another": func(s *site) { equal(s, s.otherAgent(`"action": "resolve", "thread": "t1"`).IsError, false) },
	} {
		for when, version := range map[string]int{"gates": 1, "patch": 1, "publishing": 1, "published": 2} {
			if outcome == "answered by another" && when == "published" {
				continue // The version has claimed the hand-over.
			}
			t.Run(outcome+" at "+when, func(t *testing.T) {
				s := newSite(t, "")
				w := s.watch(func(c *Config) { c.NoAcknowledgment = true })
				s.during(when, func() { overtake(s) })
				s.intercept(func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
					publishes := strings.Contains(peek(r), `"action":"publish"`)
					if when == "gates" && strings.HasSuffix(r.URL.Path, "/mode") || when == "publishing" && publishes {
						overtake(s)
					}
					if next(out, r); when == "published" && publishes {
						overtake(s) // The answer goes out when this returns.
					}
				})
				thread := s.ask(wish)
				s.scan(w)
				s.has(thread)
				equal(t, s.version(), version)
				equal(t, strings.HasSuffix(s.trace(thread), "recheck:"+outcome), true)
			})
		}
	}
}
