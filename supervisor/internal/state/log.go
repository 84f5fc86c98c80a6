package state

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"
)

const (
	logVersion = 1
	// maxLog is the size at which the log takes the place of the one before it.
	maxLog = 32 << 20
)

// A Record is one line of the call log.
type Record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	ID      string    `json:"id,omitempty"`
	Tool    string    `json:"tool"`
	// Subject is the start of the command, or the path.
	Subject  string `json:"subject,omitempty"`
	Action   string `json:"action,omitempty"`
	Tier     string `json:"tier,omitempty"`
	Status   string `json:"status"`
	ExitCode *int   `json:"exit_code,omitempty"`
	WallMS   int64  `json:"wall_ms"`
}

// Log appends a record in one write, so that processes do not mix their lines.
func (h Home) Log(r Record) error {
	r.Version = logVersion
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := string(h) + "/calls.jsonl"
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	// Only the writer whose line crosses the mark moves the file.
	if end, _ := f.Seek(0, io.SeekCurrent); end >= maxLog && end-int64(len(line))-1 < maxLog {
		err = errors.Join(err, os.Rename(path, path+".1"))
	}
	return errors.Join(err, f.Close())
}
