package testserver

import (
	"os"
	"path/filepath"
	"testing"
)

// bareMachine leaves an empty cache, and a PATH with only these shell scripts.
func bareMachine(t *testing.T, route string, scripts map[string]string) {
	t.Helper()
	bin := t.TempDir()
	for name, body := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	t.Setenv(cacheEnv, t.TempDir())
	t.Setenv(routeEnv, route)
	t.Setenv(versionEnv, "")
}

func TestRefusalsNameCauseAndCure(t *testing.T) {
	for name, c := range map[string]struct {
		route, version string
		scripts        map[string]string
		want           []string
	}{
		"wrong route":   {route: "podman", want: []string{routeEnv, `"podman"`, "conda"}},
		"wrong version": {route: "local", version: "8", want: []string{"Options.Version", `"8"`, "8.4"}},
		"no route":      {route: "local", want: []string{"no mysqld", "no micromamba", "no apt-get", "no brew", "unset " + routeEnv}},
		"other version on the PATH": {
			route: "path", version: "8.4",
			scripts: map[string]string{"mysqld": "echo mysqld  Ver 8.0.33 for Linux"},
			want:    []string{"is MySQL 8.0.33", "MySQL 8.4 on the PATH"},
		},
		"failed install ends the search": {
			route:   "local",
			scripts: map[string]string{"conda": "echo disk full; exit 1"},
			want:    []string{"by the conda route", "mysql-server=8.4", "disk full"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			bareMachine(t, c.route, c.scripts)
			_, err := Start(t.Context(), Options{Version: c.version})
			wantError(t, err, c.want...)
		})
	}
}

func TestPathComesBeforePackageManagers(t *testing.T) {
	bareMachine(t, "local", map[string]string{"mariadbd": "echo mariadbd  Ver 11.4.2-MariaDB for Linux", "conda": "exit 1"})
	found, err := findOrigin(t.Context(), anySeries)
	if p, ok := found.(*program); !ok || p.release.String() != "MariaDB 11.4.2" {
		t.Errorf("findOrigin = %v, %v; want the MariaDB on the PATH", found, err)
	}
}
