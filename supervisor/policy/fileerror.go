package policy

import (
	"fmt"
	"strings"
)

// A FileError is one fault in a policy file. Its Message ends with the likely fix.
type FileError struct {
	File string `json:"file"`
	// Line and Column count from 1. They are zero for a fault of the whole file.
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`

	cause error
}

func (e *FileError) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Unwrap returns the system's error, if the file could not be read.
func (e *FileError) Unwrap() error { return e.cause }

// FileErrors is the error for a file that does not load: its faults, from the top down.
type FileErrors []*FileError

func (errs FileErrors) Error() string {
	lines := make([]string, len(errs))
	for i, e := range errs {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

func (errs FileErrors) Unwrap() []error {
	all := make([]error, len(errs))
	for i, e := range errs {
		all[i] = e
	}
	return all
}
