package wire

import "golang.org/x/sys/unix"

// Paths that the host and the guest agree on.
const (
	// OwnDir holds Cordon's own files in a sandbox.
	OwnDir = "/.cordon"
	// AgentPath is where a sandbox sees the agent's own binary.
	AgentPath = OwnDir + "/guest"
	// SudoPath is a link to it in a furnished sandbox. By that name it changes user.
	SudoPath = OwnDir + "/bin/sudo"
	// BootID, if it is masked, shows an id of the sandbox's own.
	BootID = "/proc/sys/kernel/random/boot_id"
	// CallTag is RLIMIT_LOCKS, which Linux inherits and never enforces. The
	// agent sets it to the stream's number, and the workload's filter refuses to
	// change it, so a process belongs to its call however it detaches itself.
	CallTag = 10
	// NoShell is the Shell of an image that has none.
	NoShell = "none"
	// SameIDsArg, after ServeArg, serves a machine that has the same users as the server's sandbox.
	SameIDsArg = "same-ids"
)

// BootCapabilities are the agent's, in its own user namespace, while it builds
// the sandbox. Overlayfs keeps them for copying files up.
var BootCapabilities = []uintptr{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_MKNOD,
	unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETFCAP, unix.CAP_SETPCAP, unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE,
	unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_SYS_PTRACE,
}

// Boot is the host's first message: it builds the sandbox. Numbers called FD
// count from 1 in the descriptors that the back end handed to the agent by its
// own means; 0 is none.
type Boot struct {
	Root     Root
	Hostname string
	// Sysctls are kernel settings of the sandbox's own namespaces.
	Sysctls  []Setting
	Network  Network
	Workload Workload
	// AgentFilter, if set, is a seccomp program for the agent itself.
	AgentFilter []byte
	// Shell is the program that runs scripts. By default it is the bash on PATH.
	Shell string
	// Ahead has the agent mount Root and stop there, with no workload. Hello and
	// another Boot follow, whose user, host name and Network are the same.
	Ahead bool
	// Extends has that Boot's Root add to the first one's, whose Layers come before
	// its own. Otherwise it takes its place.
	Extends bool
	// Remote says that the host is on another kernel, and sends no descriptors.
	Remote bool
}

func (*Boot) kind() kind { return kindBoot }
func (m *Boot) fields(c *codec) {
	m.Root.fields(c)
	text(c, &m.Hostname)
	list(c, &m.Sysctls, setting)
	m.Network.fields(c)
	m.Workload.fields(c)
	blob(c, &m.AgentFilter)
	text(c, &m.Shell)
	flag(c, &m.Ahead)
	flag(c, &m.Extends)
	flag(c, &m.Remote)
}

// A Setting is a value for one of the kernel's files.
type Setting struct{ Name, Value string }

func setting(c *codec, s *Setting) {
	text(c, &s.Name)
	text(c, &s.Value)
}

// Workload is the confinement of every process that the agent starts.
type Workload struct {
	// UID and GID are the agent's too.
	UID, GID int
	// Groups, if any, become the supplementary groups.
	Groups []int
	// Capabilities has a bit for each that the workload keeps.
	Capabilities uint32
	Umask        uint32
	Rlimits      []Rlimit
	// Filter is a seccomp program. The agent answers its notifications, which
	// must be for the rename and link calls alone.
	Filter []byte
	// TaskFDs are the tasks files of version 1 cgroups to join.
	TaskFDs []int
	// Cgroup is the host's path of a version 2 cgroup to start in.
	Cgroup string
	// Report has the agent send that cgroup's Breaches.
	Report bool
	// CPUs, if set, are the only processors to run on.
	CPUs []int
}

func (w *Workload) fields(c *codec) {
	number(c, &w.UID)
	number(c, &w.GID)
	list(c, &w.Groups, number)
	number(c, &w.Capabilities)
	number(c, &w.Umask)
	list(c, &w.Rlimits, rlimit)
	blob(c, &w.Filter)
	list(c, &w.TaskFDs, number)
	text(c, &w.Cgroup)
	flag(c, &w.Report)
	list(c, &w.CPUs, number)
}

// An Rlimit is a resource limit, as setrlimit takes it.
type Rlimit struct {
	Resource   int
	Soft, Hard uint64
}

func rlimit(c *codec, r *Rlimit) {
	number(c, &r.Resource)
	number(c, &r.Soft)
	number(c, &r.Hard)
}

// Root describes the sandbox's file system: a base holding Files,
// with Mounts made on it in order.
type Root struct {
	// Base is a writable folder that no other sandbox uses, whose own files give
	// way to Files. By default it is an empty tmpfs. Either ends up read-only.
	Base string
	// Image, if set, counts from 1 in Layers the one that is the base instead. It
	// stays writable, and nothing in it is trusted.
	Image  int
	Layers []Layer
	Files  []File
	Mounts []Mount
	// Masked paths are covered and ReadOnly ones made so, where they exist.
	Masked, ReadOnly []string
}

func (r *Root) fields(c *codec) {
	text(c, &r.Base)
	number(c, &r.Image)
	list(c, &r.Layers, layer)
	list(c, &r.Files, file)
	list(c, &r.Mounts, mount)
	list(c, &r.Masked, text)
	list(c, &r.ReadOnly, text)
}

// A Tree is a host folder or file: a detached mount if FD is set, otherwise
// whatever the agent finds at Path before it leaves the host's root.
type Tree struct {
	Path string
	FD   int
	// NoLinks refuses a Path that has a symbolic link in it.
	NoLinks bool
}

func tree(c *codec, t *Tree) {
	text(c, &t.Path)
	number(c, &t.FD)
	flag(c, &t.NoLinks)
}

// A Layer is a host tree made ready for mounting.
type Layer struct {
	Source Tree
	// Sealed paths cannot be opened, Locked ones cannot be changed, and Pinned
	// ones cannot be renamed or removed. Each path comes before those above it.
	Sealed, Locked, Pinned []string
	// Overlay shows Source through overlayfs. The remaining fields need it.
	Overlay bool
	// Changes, if it has a path, holds the upper and work folders.
	Changes Tree
	// Hidden paths are taken out of Source, and Files put in.
	Hidden []string
	Files  []File
}

func layer(c *codec, l *Layer) {
	tree(c, &l.Source)
	list(c, &l.Sealed, text)
	list(c, &l.Locked, text)
	list(c, &l.Pinned, text)
	flag(c, &l.Overlay)
	tree(c, &l.Changes)
	list(c, &l.Hidden, text)
	list(c, &l.Files, file)
}

// A File is a regular file holding Data or, if Link is set, a symbolic link.
// A Path that ends in a slash is a folder.
type File struct {
	Path, Data, Link string
	// Unless, if set, is text that spares a file in an Image which holds it.
	Unless string
}

func file(c *codec, f *File) {
	text(c, &f.Path)
	text(c, &f.Data)
	text(c, &f.Link)
	text(c, &f.Unless)
}

// A Mount puts a file system at a path in the sandbox.
type Mount struct {
	At string
	// Attr holds MOUNT_ATTR flags, which apply to every mount below too.
	Attr uint64
	// Type names a new file system to make, with Options. Without a Type the
	// mount shows Sub of the Layer with that index.
	Type    string
	Options []string
	Layer   int
	Sub     string
	// Make creates Sub as a folder if it is missing.
	Make bool
}

func mount(c *codec, m *Mount) {
	text(c, &m.At)
	number(c, &m.Attr)
	text(c, &m.Type)
	list(c, &m.Options, text)
	number(c, &m.Layer)
	text(c, &m.Sub)
	flag(c, &m.Make)
}
