package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// Each machine records in a log of its own, and copies that to audit.MACHINE in batches.
// A front that is asked about the fleet's log builds one from them all.

const (
	// throughHeader holds the number of a batch's last record in its machine's log.
	throughHeader = "Cordon-Through"
	auditAge      = 90 * 24 * time.Hour
)

type sharedAudit struct {
	sending sync.Mutex
	own     *audit.Log
	subject string
	// batch is the last one's number in the stream, and through that of its last record.
	batch   uint64
	through int64

	opening sync.Mutex
	merged  *audit.Log
	read    progress
}

// OfferAudit names the machine's log. What that had before it first joined stays there.
func (n *Node) OfferAudit(ctx context.Context, machine string, log *audit.Log) error {
	a := &n.audit
	head, err := log.Head()
	if err != nil {
		return err
	}
	a.own, a.subject, a.through = log, n.subject("audit", machine), head.Seq
	if err := n.findAudited(ctx); err != nil {
		return err
	}
	a.through = min(a.through, head.Seq) // The log may be a new one.
	return nil
}

func (n *Node) findAudited(ctx context.Context) error {
	a := &n.audit
	last, err := n.records.last(ctx, a.subject)
	if a.batch = 0; last != nil {
		a.batch = last.Sequence
		a.through, err = strconv.ParseInt(last.Header.Get(throughHeader), 10, 64)
	}
	return err
}

// ShareAudit returns once the fleet has all of the machine's records.
func (n *Node) ShareAudit(ctx context.Context) error {
	a := &n.audit
	a.sending.Lock()
	defer a.sending.Unlock()
	for {
		var batch []byte
		through, more := a.through, false
		for entry, err := range a.own.Records(audit.Filter{After: a.through}) {
			var line []byte
			if err == nil {
				line, err = json.Marshal(entry.Record)
			}
			if err != nil {
				return err
			}
			if more = len(batch) > 0 && len(batch)+len(line) > chunkSize; more {
				break
			}
			batch, through = append(batch, line...), entry.Seq
		}
		if batch == nil {
			return nil
		}
		m := message(a.subject, snappy.Encode(nil, batch))
		m.Header.Set(throughHeader, strconv.FormatInt(through, 10))
		seq, err := n.records.addAfter(ctx, m, a.subject, a.batch)
		if errors.Is(err, store.ErrOvertaken) { // By another process of this machine.
			more, err = true, n.findAudited(ctx)
		} else if err == nil {
			a.batch, a.through = seq, through
		}
		if err != nil || !more {
			return err
		}
	}
}

// Audit returns the fleet's log, with all that has been shared. It is built in dir when first asked for.
func (n *Node) Audit(ctx context.Context, dir string) (*audit.Log, error) {
	a := &n.audit
	if err := errors.Join(n.ShareAudit(ctx), n.openMerged(ctx, dir)); err != nil {
		return nil, err
	}
	return a.merged, a.read.catchUp(ctx, n.records, n.subject("audit", "*"))
}

func (n *Node) openMerged(ctx context.Context, dir string) (err error) {
	a := &n.audit
	a.opening.Lock()
	defer a.opening.Unlock()
	if a.merged != nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	log, err := audit.Open(dir)
	if err != nil {
		return err
	}
	log.Retain(0, 0)
	err = n.records.follow(ctx, func(seq uint64, m jetstream.Msg) {
		records, err := readBatch(m.Data())
		if err != nil {
			n.log.Error("a batch of the fleet's audit log is damaged", "batch", seq, "error", err)
		}
		for ; n.ended.Err() == nil; time.Sleep(time.Second) {
			if err = log.Append(records...); err == nil {
				a.read.reach(seq)
				return
			}
			n.log.Error("build the fleet's audit log", "error", err)
		}
	}, n.subject("audit", "*"))
	if err != nil {
		return errors.Join(err, log.Close())
	}
	a.merged = log
	return nil
}

func readBatch(data []byte) (records []audit.Record, err error) {
	if data, err = snappy.Decode(nil, data); err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var r audit.Record
		if err := decoder.Decode(&r); err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

func (a *sharedAudit) close() {
	a.opening.Lock()
	defer a.opening.Unlock()
	if a.merged != nil {
		_ = a.merged.Close() // It is only a copy.
	}
}
