package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const onlineSchemaChange = "pt-online-schema-change"

// OnlineSchemaChange alters a table with Percona Toolkit's pt-online-schema-change,
// which it takes from the PATH or else unpacks into the cache with apt.
func (s *Server) OnlineSchemaChange(ctx context.Context, schema, table, alter string, options ...string) error {
	cmd, err := perconaTool(ctx, onlineSchemaChange)
	if err != nil {
		return fmt.Errorf("get %s (or install Percona Toolkit on the PATH): %w", onlineSchemaChange, err)
	}
	// The version check would call Percona. The others keep it from statements that MySQL 8.4 has dropped.
	cmd.Args = append(cmd.Args, "--no-version-check", "--recursion-method=none", "--force", "--execute", "--alter", alter)
	cmd.Args = append(cmd.Args, options...)
	cmd.Args = append(cmd.Args, fmt.Sprintf("h=%s,P=%d,u=root,p=%s,D=%s,t=%s", loopback, s.slot.port, s.password, schema, table))
	_, err = run(cmd)
	return err
}

// perconaTool returns a command that is deaf to the toolkit's configuration files.
func perconaTool(ctx context.Context, name string) (*exec.Cmd, error) {
	if path, err := exec.LookPath(name); err == nil {
		return exec.CommandContext(ctx, path, "--config", os.DevNull), nil
	}
	root, err := installOnce(ctx, "apt-percona-toolkit", func(dir string) error {
		apt, err := newApt(ctx, dir)
		if err != nil {
			return err
		}
		return apt.unpack(ctx, dir, "percona-toolkit")
	})
	if err != nil {
		return nil, err
	}
	// The system's perl, since the modules are built for it. Debian always has one.
	cmd := exec.CommandContext(ctx, "/usr/bin/perl", filepath.Join(root, "usr/bin", name), "--config", os.DevNull)
	cmd.Env = os.Environ()
	for variable, patterns := range map[string][]string{
		"PERL5LIB":           {"usr/lib/*/perl5/*", "usr/share/perl5", "usr/lib/*/perl/*", "usr/share/perl/*"},
		"LD_LIBRARY_PATH":    {"lib/*-linux-*", "usr/lib/*-linux-*"},
		"MARIADB_PLUGIN_DIR": {"usr/lib/*/libmariadb*/plugin"}, // for caching_sha2_password
	} {
		setting, err := searchPath(variable, root, patterns...)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, setting...)
	}
	return cmd, nil
}
