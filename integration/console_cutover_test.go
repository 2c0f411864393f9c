//go:build console

package integration

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestConsoleShowsTheChecklistAndCutsOver(t *testing.T) {
	b := newBrowser(t)
	source, target := pair(t)
	source.exec(plainTable + "CREATE VIEW shop.v AS SELECT * FROM shop.t")
	s := follow(t, source, target, "shop.*")

	b.do("opening the console", chromedp.Navigate("http://"+s.address))
	b.press("Cutover")
	b.sees(".item", "failed", "verified", "no verification has covered all rows of shop.t")
	b.sees(".object", "to create", "shop.v")
	consoleUser{browser: b}.look("cutover")
	b.press("中文")
	b.sees(".item", "失败", "尚无校验覆盖 shop.t 的全部行")
	b.press("English")

	s.must("verify", "shop.*")
	b.press("Check again")
	b.sees(".badge", "Ready")
	b.press("Switch…")
	b.submit("Switch now")
	b.sees("section", "switched", "The target takes the writes", target.Addr())
	b.press("Finish…")
	b.submit("Finish it")
	b.sees("section", "finished")
	b.sees("[role=status]", "DROP TABLE IF EXISTS `shop`.`_t_fenced`")
}
