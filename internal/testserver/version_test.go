package testserver

import "testing"

func TestReleaseFitsOneSeries(t *testing.T) {
	for text, want := range map[string]series{
		"5.7.20-log":              mysql57,
		"8.0.43-0ubuntu0.24.04.1": mysql80,
		"9.6.0":                   mysql9,
		"/opt/MariaDB/10.1.1/mysqld  Ver 8.4.2 for Linux":               mysql84,
		"mariadbd  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu": mariaDB,
	} {
		r, err := parseRelease(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range []series{mysql57, mysql80, mysql84, mysql9, mariaDB} {
			if got := r.fits(s); got != (s == want) {
				t.Errorf("%q fits %s = %t", text, s, got)
			}
		}
	}
}

func TestAtLeast(t *testing.T) {
	s := &Server{release: release{major: 8, minor: 0, patch: 26}}
	for v, want := range map[[3]int]bool{{5, 7, 44}: true, {8, 0, 26}: true, {8, 0, 27}: false, {8, 4, 0}: false} {
		if got := s.AtLeast(v[0], v[1], v[2]); got != want {
			t.Errorf("%s: AtLeast%v = %t", s.release, v, got)
		}
	}
}

func TestOptionOutranksEnvironment(t *testing.T) {
	t.Setenv(versionEnv, "5.7")
	for option, want := range map[string]series{"": mysql57, "9": mysql9} {
		if got, err := wantedSeries(option); got != want {
			t.Errorf("wantedSeries(%q) = %q, %v; want %q", option, got, err, want)
		}
	}
}
