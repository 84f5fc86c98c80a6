package e2b

import (
	"fmt"
	"strings"
)

const maxVariables = 1000

// checkVariables takes those of a sandbox, or of a command.
func checkVariables(env map[string]string) error {
	if len(env) > maxVariables {
		return fmt.Errorf("there are %d variables, and may be %d", len(env), maxVariables)
	}
	for name := range env {
		if strings.Contains(name, "=") {
			return fmt.Errorf("the variable's name %.100q has an = in it", name)
		}
	}
	return nil
}
