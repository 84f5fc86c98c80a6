package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestTheAuditLogIsSearchedAndCharted(t *testing.T) {
	s := newSite(t, "rules: [{deny: Bash(rm *), reason: Nothing is removed.}]")
	tab := s.browse("#/latency")
	tab.sees(".empty", "No calls in this period")
	tab.press("gu")
	tab.sees(".empty", "Nothing is recorded yet")
	id := s.open("work")
	s.do(id, bash("rm Needle<b>x"))
	for i := range 55 {
		s.run(id, fmt.Sprint("echo hay ", i))
	}
	rows := func(n int) {
		tab.Helper()
		tab.until(fmt.Sprint(`document.querySelectorAll(".audit-table tbody tr").length === `, n))
	}
	tab.sees(".audit-table tbody tr:first-child", "echo hay 54")
	tab.press("/")
	tab.until(`document.activeElement.name === "text"`)
	tab.fill("input[name=text]", "HAY")
	tab.sees(".audit-table mark", "hay")
	rows(50)
	tab.click("button", "Show older")
	rows(55)
	tab.shoot("audit")
	tab.fitsPhone()

	tab.fill("input[name=text]", "needle")
	rows(1)
	tab.click(".audit-what button", "rm Needle<b>x")
	tab.sees("dialog", "Nothing is removed.")
	tab.press(kb.Escape)
	tab.until(`location.hash === "#/audit?text=needle"`)
	tab.goTo("#/audit?text=needle&status=ok&session=work")
	tab.sees(".empty", "No record matches")

	tab.goTo("#/latency")
	tab.sees(`[aria-label=namespace] .latency-figures`, "55")
	tab.until(`(document.querySelector(".latency-chart").focus(), /calls?, Median/.test(document.activeElement.ariaValueText))`)
	tab.sees(".latency-tip", "99th")
	tab.shoot("latency")
	// The tip is as wide as this where its span has two dates.
	tab.until(`document.querySelector(".latency-tip").style.fontSize = "28px"`)
	tab.fitsPhone()
}
