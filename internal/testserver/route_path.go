package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// fromPath uses the first server program on the PATH that fits. It borrows only
// the program: no option file is read and no running server is touched.
func fromPath(ctx context.Context, want series) (origin, error) {
	var others []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range programNames {
			path, err := exec.LookPath(filepath.Join(dir, name))
			if err != nil {
				continue
			}
			p, err := inspectProgram(ctx, path, nil)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case err != nil:
				others = append(others, path+" does not run")
			case p.release.fits(want):
				return p, nil
			default:
				others = append(others, fmt.Sprintf("%s is %s", path, p.release))
			}
		}
	}
	reason := "no mysqld or mariadbd on the PATH"
	if len(others) > 0 {
		reason = strings.Join(others, ", ")
	}
	return nil, unavailableError(fmt.Sprintf("%s; put the server program of %s on the PATH", reason, want.describe()))
}
