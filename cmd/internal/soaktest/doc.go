// Package soaktest kills the built server and its sandboxes at random, or leaves
// them short, while clients work. It then holds it to all that it acknowledged. It has only tests.
package soaktest
