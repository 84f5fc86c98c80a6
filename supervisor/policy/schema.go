package policy

import _ "embed" // For the schema.

//go:embed schema.json
var schemaJSON string

// Schema returns a JSON Schema of the policy file, for editors. It knows the
// keys and the kinds of values; only Load checks patterns, ranges and tests.
func Schema() string { return schemaJSON }
