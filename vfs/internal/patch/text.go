package patch

import (
	"bufio"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const contextLines = 3

// An edit replaces the lines a[a0:a1] with b[b0:b1].
type edit struct{ a0, a1, b0, b1 int }

// Hunks returns the unified diff of two texts, without their names.
func Hunks(before, after string) string {
	var text strings.Builder
	w := bufio.NewWriter(&text)
	writeHunks(w, before, after)
	_ = w.Flush() // A Builder takes all.
	return text.String()
}

// writeHunks writes the unified diff of two texts.
func writeHunks(w *bufio.Writer, before, after string) {
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	for edits := diff(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].a0-edits[n-1].a1 <= 2*contextLines {
			n++
		}
		first, last := edits[0], edits[n-1]
		lead, trail := min(contextLines, first.a0), min(contextLines, len(a)-last.a1)
		fmt.Fprintf(w, "@@ -%s +%s @@\n", span(first.a0-lead, last.a1+trail), span(first.b0-lead, last.b1+trail))
		at := first.a0 - lead
		for _, e := range edits[:n] {
			writeLines(w, " ", a[at:e.a0])
			writeLines(w, "-", a[e.a0:e.a1])
			writeLines(w, "+", b[e.b0:e.b1])
			at = e.a1
		}
		writeLines(w, " ", a[at:at+trail])
		edits = edits[n:]
	}
}

func span(from, to int) string {
	switch to - from {
	case 0:
		return strconv.Itoa(from) + ",0"
	case 1:
		return strconv.Itoa(to)
	}
	return strconv.Itoa(from+1) + "," + strconv.Itoa(to-from)
}

func writeLines(w *bufio.Writer, mark string, lines []string) {
	for _, line := range lines {
		fmt.Fprint(w, mark, line)
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprint(w, "\n\\ No newline at end of file\n")
		}
	}
}

// diff lists the edits that turn a into b. The search in package lcs gives up
// after about a hundred differences, which bounds its time. So that a long file
// with many small edits still gets a small diff, it searches only between anchors.
func diff(a, b []string) []edit {
	var edits []edit
	i, j := 0, 0
	for _, anchor := range append(anchors(a, b), match{len(a), len(b)}) {
		if x, y := a[i:anchor.a], b[j:anchor.b]; !slices.Equal(x, y) {
			for _, d := range lcs.DiffLines(x, y) {
				edits = append(edits, edit{i + d.Start, i + d.End, j + d.ReplStart, j + d.ReplEnd})
			}
		}
		i, j = anchor.a+1, anchor.b+1
	}
	return edits
}

// A match is a line of a and an equal one of b.
type match struct{ a, b int }

// anchors gives the longest run, in order in both texts, of the lines that occur
// exactly once in each.
func anchors(a, b []string) []match {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	type tally struct{ inA, inB, atB int32 }
	tallies := make(map[string]tally, len(a))
	for _, line := range a {
		tallies[line] = tally{inA: tallies[line].inA + 1}
	}
	for j, line := range b {
		if t, ok := tallies[line]; ok {
			tallies[line] = tally{t.inA, t.inB + 1, int32(j)}
		}
	}
	var unique []match
	var before []int // for each of unique, the one before it in its run
	var ends []int   // ends[n] ends the best run of n+1 matches
	for i, line := range a {
		t := tallies[line]
		if t.inA != 1 || t.inB != 1 {
			continue
		}
		n := sort.Search(len(ends), func(n int) bool { return unique[ends[n]].b > int(t.atB) })
		if n == len(ends) {
			ends = append(ends, 0)
		}
		ends[n] = len(unique)
		unique, before = append(unique, match{i, int(t.atB)}), append(before, ends[max(n-1, 0)])
	}
	run := make([]match, len(ends))
	if len(run) > 0 {
		for n, k := len(run)-1, ends[len(run)-1]; n >= 0; n, k = n-1, before[k] {
			run[n] = unique[k]
		}
	}
	return run
}
