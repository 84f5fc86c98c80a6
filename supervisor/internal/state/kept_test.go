package state

import (
	"os"
	"testing"
)

// abandoned returns a kept folder whose holder died before it had a record.
func abandoned(t *testing.T) (Home, *Dir) {
	t.Helper()
	h := Home(t.TempDir())
	if err := os.Mkdir(h.sessions(), 0o700); err != nil {
		t.Fatal(err)
	}
	d, err := h.NewKept()
	if err != nil {
		t.Fatal(err)
	}
	d.Release(false)
	return h, d
}

func sweepNothing(string, []string) error { return nil }

func TestASweepThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	for name, until := range map[string]func(*Dir) error{
		"after the sandboxes": func(d *Dir) error { return d.sweep(sweepNothing) },
		"while it moves":      func(d *Dir) error { return os.Rename(d.Path, d.home.sessions()+"/"+d.ID) },
	} {
		t.Run(name, func(t *testing.T) {
			h, d := abandoned(t)
			if err := until(d); err != nil {
				t.Fatal(err)
			}
			if err := h.Sweep(sweepNothing); err != nil {
				t.Fatal(err)
			}
			for _, dir := range []string{h.kept(), h.sessions()} {
				if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
					t.Errorf("%s has %v, %v", dir, left, err)
				}
			}
		})
	}
}
