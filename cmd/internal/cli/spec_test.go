package cli

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/api/spec"
)

func TestFlagsRepeatAsOftenAsTheAPIAllows(t *testing.T) {
	for name, flag := range map[string]string{
		"Mounts": "--mount=/", "Env": "--env=A=1", "Artifacts": "--artifact=a", "Allow": "--allow=a.test", "ScopeFiles": "--scope=a",
	} {
		field, _ := reflect.TypeFor[spec.Session]().FieldByName(name)
		limit := cmp.Or(field.Tag.Get("maxItems"), field.Tag.Get("maxProperties"))
		most, _ := strconv.Atoi(limit)
		for _, n := range []int{most, most + 1} {
			cmd := new(cobra.Command)
			flags := AddSessionFlags(cmd)
			if err := cmd.ParseFlags(slices.Repeat([]string{flag}, n)); err != nil {
				t.Fatal(err)
			}
			if _, err := flags.SpecAnywhere(); (err != nil) != (n > most) || err != nil && !strings.HasSuffix(err.Error(), "may have "+limit) {
				t.Errorf("%s %d times gave %v", flag, n, err)
			}
		}
	}
}
