package brake

import (
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func says(t *testing.T, stop *Stop, want string) {
	t.Helper()
	if (stop == nil) != (want == "") || stop != nil && !strings.Contains(stop.Reason, want) {
		t.Errorf("got %+v, want %q", stop, want)
	}
}

func TestTheHourSlides(t *testing.T) {
	var b Brakes
	settings := policy.Brakes{CallsPerHour: 2}
	for _, c := range []struct {
		minute int
		want   string
	}{{0, ""}, {10, ""}, {20, "in 40m0s"}, {59, "in 1m0s"}, {60, ""}, {61, "in 9m0s"}, {70, ""}} {
		now := noon.Add(time.Duration(c.minute) * time.Minute)
		says(t, b.Check(settings, now), c.want)
		says(t, b.Admit(settings, now), c.want)
	}
	b.Release()
	says(t, b.Check(settings, noon.Add(71*time.Minute)), "for the hour")
	says(t, b.Check(policy.Brakes{CallsPerHour: 3}, noon.Add(71*time.Minute)), "")
}

func TestBreakersCountOnlyRuns(t *testing.T) {
	settings := policy.Brakes{Denials: 3, Repeats: 3, Pause: time.Minute}
	outcomes := map[rune]Outcome{
		'r': {Refused: true}, 'o': {}, 'a': {Failed: true, Digest: [32]byte{1}}, 'b': {Failed: true, Digest: [32]byte{2}},
	}
	for calls, want := range map[string]string{
		"rrorrarr": "", "aabaaoaa": "", "oooo": "", "ababab": "", "rrorrr": "were refused", "abaaa": "the same way",
	} {
		var b Brakes
		var stop *Stop
		for _, c := range calls {
			says(t, stop, "")
			stop = b.Count(settings, noon, outcomes[c])
		}
		says(t, stop, want)
		says(t, b.Check(settings, noon.Add(59*time.Second)), want)
		says(t, b.Check(settings, noon.Add(time.Minute)), "")
	}
}

func TestAPauseWithNoEndLastsUntilResumed(t *testing.T) {
	var b Brakes
	settings := policy.Brakes{Denials: 1}
	b.Count(settings, noon, Outcome{Refused: true})
	says(t, b.Admit(settings, noon.AddDate(1, 0, 0)), "resumes it")
	if !b.Release() || b.Release() {
		t.Error("only the first Resume should find a pause")
	}
	says(t, b.Admit(settings, noon), "")
}
