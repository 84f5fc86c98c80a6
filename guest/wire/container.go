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

// What the host and the agent's binary agree on for gVisor. containerd runs that
// binary as its runtime, which shows runsc a sandbox's files and becomes it.
const (
	// GVisorEnv is set for the agent inside gVisor, whose standard files are a
	// pipe that it must keep open, the stream and the log.
	GVisorEnv = "CORDON_GVISOR"
	// GVisorTag is RLIMIT_RSS, which stands in for CallTag: gVisor cannot set that.
	GVisorTag = 5
	// LinkAnnotation is the host's socket, which is as ContainerLink, but sends
	// those three files and the /proc of the sandbox to show.
	LinkAnnotation = "cordon.v1.link"
	// CgroupsAnnotation has the folders of the cgroups to run in, one a line.
	CgroupsAnnotation = "cordon.v1.cgroups"
)
