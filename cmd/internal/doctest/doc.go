// Package doctest checks that the manual is true: its links, command lines,
// policies, calls and shell examples. It has only tests.
package doctest
