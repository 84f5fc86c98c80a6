package supervisor

import (
	"context"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/supervisor/published"
	"github.com/cordon-run/cordon/vfs"
)

// SessionOptions describe a session.
type SessionOptions struct {
	// Workspace is the host folder that /workspace shows. Empty gives an empty one.
	Workspace string
	// Mode is by default a copy-on-write view of Workspace.
	Mode vfs.Mode
	// Mounts are further host folders, each copy-on-write.
	Mounts []vfs.Folder
	// Shares, if not nil, lists the only host folders that Workspace and Mounts may
	// lie in, once links are followed: any other is ErrNotShared. A repository
	// around the workspace is left out unless it lies in one too, and the policy's
	// relative path rules also start at each.
	Shares []string
	// Keep has the session outlive its process, until it is closed or discarded.
	// See Suspend and Reopen.
	Keep bool
	// Portable, with Keep, lets the session be packed for another machine. Its folders
	// are copied, as in a snapshot, and its sandbox starts only for a call or Wake.
	Portable bool
	// Away is for Reopen and Fork on a machine that has not got such a session's
	// host folders. It cannot be applied there.
	Away bool
	// Label is stored with a kept session for Supervisor.Label, and means nothing to Cordon.
	Label string
	// Policy, if set, never changes. Otherwise it is read from PolicyFile, or the
	// user's own file, or is policy.Default; and a file is read again once it is saved.
	// The system's policy file is a ceiling on all of them.
	Policy     *policy.Policy
	PolicyFile string
	// Adjust changes the policy's fields each time that it is read, as flags do.
	Adjust func(*policy.Policy)
	// Narrow holds further policies that the session must stay within.
	Narrow []policy.Policy
	// Egress, if set, narrows the hosts further, until SetEgress.
	Egress *netpolicy.Policy
	// Image takes the place of the policy's, which is by default the tier's own:
	// base in microvm, and otherwise host.
	// A session that moves keeps its image.
	Image string
	// Furnished gives the image an account "user" that has sudo, and a root folder
	// that can be written. The default image is then the host's system folders.
	Furnished bool
	// Cache names a place where package and build caches outlive the session.
	Cache string
	// Env holds KEY=VALUE pairs for every process.
	Env []string
	// Artifacts are globs relative to the workspace, by default out/**.
	Artifacts []string
	// Brief, if set, takes the place of the policy's default_view in a new session.
	// BriefChanged is told of each change, that one included, and must not call SetBrief.
	Brief        *BriefChoice
	BriefChanged func(Brief)
	// Show, if set, is given each message once its files are stored, and before they
	// are uploaded. With an error, the message is not sent.
	Show func(callID string, d Delivery) error
	// Shelf, if set, gives the session the Artifact tool. It is called for each use.
	Shelf func() (published.Shelf, error)
	// UploadEndpoint, if set, takes the place of the policy's delivery.endpoint, and
	// must be among its trusted ones. UploadSource says what chose it, by default "client".
	UploadEndpoint, UploadSource string
	// Approve, if set, is asked about each call that the policy asks about, with the
	// call's context. Without it, such a call needs approval and does not run.
	Approve func(context.Context, ApprovalRequest) (Approval, error)
	// ApproveHost, if set, is asked while a connection to a host of the policy's
	// egress.ask waits. Without it, such a connection is blocked.
	ApproveHost func(context.Context, HostRequest) Approval
}

func (o *SessionOptions) checkEndpoint() (err error) {
	if o.UploadEndpoint != "" {
		o.UploadEndpoint, err = policy.CanonicalEndpoint(o.UploadEndpoint)
	}
	return err
}
