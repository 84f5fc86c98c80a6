package wire

// RefreshArg is the argument that has the agent's binary drop what a machine has
// cached about the paths on its input, between which are NUL bytes.
const RefreshArg = "refresh"
