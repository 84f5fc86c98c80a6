package wire

// AgentEnv is the agent's whole environment.
const AgentEnv = "GOMAXPROCS=2"

// What the host and an agent that a container's runtime starts agree on.
const (
	// ContainerEnv is set for the agent. Given a program, clone flags, a user and a
	// group as arguments, it runs that agent in namespaces inside the container's.
	ContainerEnv = "CORDON_CONTAINER"
	// ContainerLink is the host's socket. The agent sends a descriptor of its own
	// process, receives its log, stream and rights, and ends when the connection does.
	ContainerLink = "/link"
	// ContainerHost shows the host's files until the sandbox has been built.
	ContainerHost = "/host"
)
