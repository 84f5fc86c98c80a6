// Package soaktest kills the built server and its sandboxes at random while
// clients work, and then holds it to all that it acknowledged. It has only tests.
package soaktest
