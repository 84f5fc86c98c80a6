package e2b

import (
	"syscall"
	"time"
)

// The messages of the process service.
type (
	startRequest struct {
		Process processConfig `json:"process"`
		PTY     *terminal     `json:"pty"`
		Tag     string        `json:"tag"`
		// Stdin is open unless it is false.
		Stdin *bool `json:"stdin"`
	}
	processConfig struct {
		Cmd  string            `json:"cmd"`
		Args []string          `json:"args,omitempty"`
		Envs map[string]string `json:"envs,omitempty"`
		Cwd  string            `json:"cwd,omitempty"`
	}
	terminal struct {
		Size struct {
			Cols uint16 `json:"cols"`
			Rows uint16 `json:"rows"`
		} `json:"size"`
	}
	// A processRequest is any of those about a process that runs.
	processRequest struct {
		Process selector  `json:"process"`
		Input   dataInput `json:"input"`
		Signal  signal    `json:"signal"`
		PTY     *terminal `json:"pty"`
	}
	selector struct {
		PID int    `json:"pid"`
		Tag string `json:"tag"`
	}
	dataInput struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	}
	listResponse struct {
		Processes []processInfo `json:"processes,omitempty"`
	}
	processInfo struct {
		Config processConfig `json:"config"`
		PID    int           `json:"pid"`
		Tag    string        `json:"tag,omitempty"`
	}
	processResponse struct {
		Event processEvent `json:"event"`
	}
	processEvent struct {
		Start     *startEvent `json:"start,omitempty"`
		Data      *dataEvent  `json:"data,omitempty"`
		End       *endEvent   `json:"end,omitempty"`
		Keepalive *nothing    `json:"keepalive,omitempty"`
	}
	startEvent struct {
		PID int `json:"pid"`
	}
	dataEvent struct {
		Stdout []byte `json:"stdout,omitempty"`
		Stderr []byte `json:"stderr,omitempty"`
		PTY    []byte `json:"pty,omitempty"`
	}
	endEvent struct {
		ExitCode int    `json:"exitCode"`
		Exited   bool   `json:"exited"`
		Status   string `json:"status"`
		Error    string `json:"error,omitempty"`
	}
)

// A signal is zero unless it is one of the two that the protocol has.
type signal syscall.Signal

func (s *signal) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case `"SIGNAL_SIGTERM"`, "15":
		*s = signal(syscall.SIGTERM)
	case `"SIGNAL_SIGKILL"`, "9":
		*s = signal(syscall.SIGKILL)
	}
	return nil
}

// The messages of the filesystem service.
type (
	// A fileRequest is any of those about a path.
	fileRequest struct {
		Path         string `json:"path"`
		Source       string `json:"source"`
		Destination  string `json:"destination"`
		Depth        uint32 `json:"depth"`
		Recursive    bool   `json:"recursive"`
		IncludeEntry bool   `json:"includeEntry"`
	}
	entryResponse struct {
		Entry   *entry   `json:"entry,omitempty"`
		Entries []*entry `json:"entries,omitempty"`
	}
	entry struct {
		Name          string            `json:"name"`
		Type          string            `json:"type"`
		Path          string            `json:"path"`
		Size          int64             `json:"size,string"`
		Mode          uint32            `json:"mode"`
		Permissions   string            `json:"permissions"`
		Owner         string            `json:"owner"`
		Group         string            `json:"group"`
		ModifiedTime  time.Time         `json:"modifiedTime"`
		SymlinkTarget string            `json:"symlinkTarget,omitempty"`
		Metadata      map[string]string `json:"metadata,omitempty"`
	}
	watchResponse struct {
		Start      *nothing `json:"start,omitempty"`
		Filesystem *change  `json:"filesystem,omitempty"`
		Keepalive  *nothing `json:"keepalive,omitempty"`
	}
	change struct {
		Name  string `json:"name"`
		Type  string `json:"type"`
		Entry *entry `json:"entry,omitempty"`
	}
	watcherID struct {
		WatcherID string `json:"watcherId"`
	}
	eventsResponse struct {
		Events []change `json:"events,omitempty"`
	}
)
