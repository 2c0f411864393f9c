//go:build console

package integration

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsolePurgesARemovedShard(t *testing.T) {
	b := newBrowser(t)
	s, _, target := mergedSources(t)
	s.edit("[a, b]", "[a]").must("reload")
	s.wait()

	b.do("opening the console", chromedp.Navigate("http://"+s.address+"/#/pipelines/p"))
	b.press("Removed shards…")
	b.sees("dialog", "b:shop.t", "rows: 5,001")
	b.submit("Delete its rows")
	b.sees("[role=status]", "Rows deleted: 5,001")
	target.expect(rowsByShard, "a:shop.t 5001")
}
