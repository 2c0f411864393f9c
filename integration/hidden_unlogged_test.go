package integration

import "testing"

func hidingCards(t *testing.T) (source, target *server, s *service) {
	source, target = pair(t)
	source.exec("CREATE DATABASE shop; CREATE TABLE shop.card (id INT PRIMARY KEY, secret VARCHAR(9))")
	s = configuredLeast(t, "{match: shop.card, exclude: [secret]}, shop.*", target, source).start()
	source.exec("INSERT INTO shop.card VALUES (1, 'first')")
	s.wait()
	return source, target, s
}

func TestAnUnloggedRenameShowsNoHiddenTable(t *testing.T) {
	const rename, insert = "RENAME TABLE shop.card TO shop.card2", "INSERT INTO shop.card2 VALUES (2, 'second')"
	for name, change := range map[string]func(*server, *service){
		"found by a check": func(source *server, _ *service) { source.unlogged(rename) },
		"found by a row": func(source *server, _ *service) {
			source.unlogged(rename)
			source.exec(insert)
		},
		"found at a start": func(source *server, s *service) {
			s.kill()
			source.unlogged(rename)
			source.exec(insert)
			s.launch().await("/healthz")
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, target, s := hidingCards(t)
			change(source, s)
			s.stopsWith("shop.card2", "seems to have been shop.card", "`secret`")
			s.kill()
			s.launch().await("/healthz").stopsWith("seems to have been shop.card")
			target.expectTables("shop", "card")

			s.edit("match: shop.card,", "match: shop.card2,").must("reload")
			s.wait()
			s.must("backfill", "shop.card2")
			target.expect("SELECT * FROM shop.card2 WHERE id = 1", "1")
		})
	}
}

func TestAnUnloggedRenameShowsNoHiddenColumn(t *testing.T) {
	source, target, s := hidingCards(t)
	source.unlogged("ALTER TABLE shop.card CHANGE secret old_secret VARCHAR(9), ADD secret VARCHAR(9)")
	s.stopsWith("`secret` is hidden", "`old_secret`")
	target.expect("SELECT * FROM shop.card", "1")

	s.edit("[secret]", "[secret, old_secret]").must("reload")
	s.wait()
	source.unlogged("ALTER TABLE shop.card ADD shown INT DEFAULT 7")
	s.wait()
	target.expect("SELECT * FROM shop.card", "1 7")
}
