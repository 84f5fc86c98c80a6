package egress

import (
	"errors"
	"sync"
	"testing"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

type fakeLog struct {
	mu      sync.Mutex
	broken  error
	records []audit.Record
}

func (l *fakeLog) write(records ...audit.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.records = append(l.records, records...)
	}
	return l.broken
}

func connection(host string, action policy.Action) audit.Record {
	return audit.Record{Connection: &audit.Connection{Host: host, Port: 443, Action: action}}
}

func TestEveryConnectionIsCountedAndRefusalsAreFolded(t *testing.T) {
	log := new(fakeLog)
	j := &journal{write: log.write}
	const each = 3 * maxWaiting
	for range each {
		j.add(connection("yes.test", policy.Allow))
		j.add(connection("no.test", policy.Deny))
	}
	if err := j.flush(); err != nil {
		t.Fatal(err)
	}
	counted, records := map[string]int{}, map[string]int{}
	for _, r := range log.records {
		counted[r.Connection.Host] += max(r.Connection.Count, 1)
		records[r.Connection.Host]++
	}
	if counted["no.test"] != each || records["yes.test"] != each || records["no.test"] > each/2 {
		t.Errorf("counted %v in %v records", counted, records)
	}
}

func TestRecordsOutlastALogThatFails(t *testing.T) {
	log := &fakeLog{broken: errors.New("disk full")}
	j := &journal{write: log.write}
	j.add(connection("yes.test", policy.Allow))
	if j.flush() == nil || j.fault() == nil {
		t.Fatal("the failure is not reported")
	}
	log.mu.Lock()
	log.broken = nil
	log.mu.Unlock()
	if err := errors.Join(j.flush(), j.fault()); err != nil || len(log.records) != 1 {
		t.Errorf("%v, and %d records", err, len(log.records))
	}
}
