// Package clienttest drives the built binary with the published clients of MCP
// and of E2B, and with MCP's conformance suite. It has only tests.
package clienttest
