// Package promises checks that nothing which programs are written against
// disappears: exported Go names, commands and flags, routes and JSON fields. It
// also holds imports to their directions. It has only tests.
package promises
