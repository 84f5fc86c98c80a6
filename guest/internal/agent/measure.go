package agent

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

// tick is the unit of processor time in /proc.
const tick = 10 * time.Millisecond

// measure sums the processor time of all the workload's processes, ended ones
// too, and the memory of those that run, without the files that they have mapped.
func measure() (cpu time.Duration, memory int64) {
	field := func(fields [][]byte, i int) (n int64) {
		if i < len(fields) { // A process may end at any moment.
			n, _ = strconv.ParseInt(string(fields[i]), 10, 64)
		}
		return n
	}
	for _, pid := range append(everyone(), 1) {
		stat := procFile(pid, "stat")
		// Counted from the state: its own user and system time, and then its reaped children's.
		times := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if cpu += tick * time.Duration(field(times, 13)+field(times, 14)); pid != 1 {
			pages := bytes.Fields(procFile(pid, "statm"))
			cpu += tick * time.Duration(field(times, 11)+field(times, 12))
			memory += (field(pages, 1) - field(pages, 2)) * int64(os.Getpagesize())
		}
	}
	return cpu, memory
}
