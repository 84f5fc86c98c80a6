package e2b

import (
	"fmt"
	"strings"
	"testing"
)

func TestVariablesAreCounted(t *testing.T) {
	env := map[string]string{}
	for _, n := range []int{maxVariables, maxVariables + 1} {
		for len(env) < n {
			env[fmt.Sprint("V", len(env))] = ""
		}
		_, forSandbox := newSandbox{EnvVars: env}.lease()
		_, forCommand := commandOf(visit{}, processConfig{Cmd: "true", Envs: env})
		for _, err := range []error{forSandbox, forCommand} {
			if (err != nil) != (n > maxVariables) || err != nil && !strings.Contains(err.Error(), "may be 1000") {
				t.Errorf("%d variables gave %v", n, err)
			}
		}
	}
}
