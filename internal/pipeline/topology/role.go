package topology

import (
	"context"
	"strings"

	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// IsReplica reports whether a target is a replica of any server, also one that is stopped. If the user may not see
// its status, any sign of that counts.
func IsReplica(ctx context.Context, target Server, sources []Server) (bool, error) {
	channels, err := target.channels(ctx)
	if err != nil || len(channels) > 0 {
		return err == nil, err
	}
	_, err = target.show(ctx, "SHOW SLAVE STATUS")
	if !mysqlconn.Denied(err) {
		return false, err
	}
	if !target.Variables.Writable() {
		return true, nil
	}
	if target.Variables.MariaDB() {
		var replicated bool
		err := target.DB.GetContext(ctx, &replicated, "SELECT @@global.gtid_slave_pos <> ''")
		return replicated, err
	}
	for _, source := range sources {
		replicates, err := Replicates(ctx, target, source, true)
		if err == nil && !replicates {
			replicates, err = shareTransactions(ctx, target, source)
		}
		if err != nil || replicates {
			return replicates, err
		}
	}
	return false, nil
}

// IsReplicating reports whether a server is a replica whose replication runs, as far as the user may see.
func (s Server) IsReplicating(ctx context.Context) (bool, error) {
	channels, err := s.channels(ctx)
	return len(active(channels, false)) > 0, err
}

// OnlyFollows reports whether a server is a replica of another, also a stopped one, and not its primary too.
func OnlyFollows(ctx context.Context, replica, primary Server) (bool, error) {
	follows, err := Replicates(ctx, replica, primary, true)
	if err == nil && !follows {
		follows, err = seemsToFollow(ctx, replica, primary)
	}
	if err != nil || !follows {
		return false, err
	}
	mutual, err := Replicates(ctx, primary, replica, true)
	return !mutual && err == nil, err
}

// seemsToFollow needs no grant. It is for a read-only MySQL server that has transactions of a writable one.
func seemsToFollow(ctx context.Context, replica, primary Server) (bool, error) {
	r, p := replica.Variables, primary.Variables
	if !r.HasUUID() || !p.HasUUID() || r.Identity() == p.Identity() || r.Writable() || !p.Writable() {
		return false, nil
	}
	var executed string
	err := replica.DB.GetContext(ctx, &executed, "SELECT @@global.gtid_executed")
	return strings.Contains(executed, p.Identity()), err
}

// shareTransactions reports whether two MySQL servers have transactions of the same origin.
func shareTransactions(ctx context.Context, a, b Server) (bool, error) {
	if !a.Variables.HasUUID() || !b.Variables.HasUUID() || a.Variables.Same(b.Variables) {
		return false, nil
	}
	const query = "SELECT @@global.gtid_executed"
	var ours, theirs string
	if err := a.DB.GetContext(ctx, &ours, query); err != nil {
		return false, err
	}
	if err := b.DB.GetContext(ctx, &theirs, query); err != nil {
		return false, err
	}
	for set := range strings.SplitSeq(ours, ",") {
		origin, _, found := strings.Cut(strings.TrimSpace(set), ":")
		if found && strings.Contains(theirs, origin) {
			return true, nil
		}
	}
	return false, nil
}

// ReplicaIDs returns the server_id of each replica that is connected to a server. It needs a grant.
func (s Server) ReplicaIDs(ctx context.Context) ([]string, error) {
	rows, err := s.show(ctx, "SHOW SLAVE HOSTS")
	var ids []string
	for _, row := range rows {
		ids = append(ids, row["server_id"])
	}
	return ids, err
}
