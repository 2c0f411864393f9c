package testserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// templateFormat is part of a template's name. Raise it when initialize changes.
const templateFormat = 1

// newDatadir fills dir from a cached template, since initialising a data
// directory takes several times as long as starting a server on one.
func (p *program) newDatadir(ctx context.Context, dir string, args []string) error {
	template, err := p.template(ctx, formatArgs(args))
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, os.DirFS(template)); err != nil {
		return fmt.Errorf("copy a data directory (set %s to a disk with room): %w", cacheEnv, err)
	}
	return nil
}

// formatArgs picks the options that a data directory must be created with.
func formatArgs(args []string) []string {
	var picked []string
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		switch strings.ReplaceAll(name, "_", "-") {
		case "--lower-case-table-names", "--innodb-page-size", "--innodb-data-file-path":
			picked = append(picked, arg)
		}
	}
	return picked
}

// template returns an initialised data directory that no server ever runs on.
func (p *program) template(ctx context.Context, args []string) (string, error) {
	templates, err := cacheDir("templates")
	if err != nil {
		return "", err
	}
	info, err := os.Stat(p.path)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Appendln(nil, templateFormat, p.path, info.Size(), info.ModTime().UnixNano(), args))
	dir := filepath.Join(templates, fmt.Sprintf("%s-%x", p.release.number(), key[:6]))

	held, err := lock(ctx, dir)
	if err != nil {
		return "", err
	}
	defer held.Close()
	if exists(dir) {
		return dir, nil
	}
	work := dir + ".partial"
	if err := os.RemoveAll(work); err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := os.Mkdir(work, 0o700); err != nil {
		return "", err
	}
	data := filepath.Join(work, "data")
	// Servers that share a tmpdir delete each other's temporary tables.
	if err := p.initialize(ctx, data, append([]string{"--tmpdir=" + work}, args...)); err != nil {
		return "", fmt.Errorf("initialise %s (set %s to take another route): %w", p.release, routeEnv, err)
	}
	return dir, os.Rename(data, dir)
}

// initialize makes a data directory whose root account has no password yet.
func (p *program) initialize(ctx context.Context, dir string, args []string) error {
	args = append(args, "--datadir="+dir)
	if p.release.mariaDB {
		return p.initializeMariaDB(ctx, args)
	}
	args = append(append(p.installArgs(), "--initialize-insecure"), args...)
	if _, err := run(p.command(ctx, p.path, args...)); err != nil {
		return err
	}
	// Without auto.cnf each copy makes up a server_uuid of its own. The spare
	// redo logs are half of the directory's size, and are made again on demand.
	spares, err := glob(dir, "#innodb_redo/*_tmp")
	for _, path := range append(spares, filepath.Join(dir, "auto.cnf")) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func (p *program) initializeMariaDB(ctx context.Context, args []string) error {
	const script = "mariadb-install-db"
	dir := p.firstWith(script, "bin", "scripts")
	if dir == "" {
		return fmt.Errorf("no %s under %s: install it beside the server", script, p.basedir)
	}
	// Given --user, the script would change the owner of installed files.
	args = append(args, "--basedir="+p.basedir, "--auth-root-authentication-method=normal",
		"--skip-test-db", "--skip-name-resolve")
	_, err := run(p.command(ctx, filepath.Join(dir, script), args...))
	return err
}
