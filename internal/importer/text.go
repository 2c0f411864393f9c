package importer

import (
	"strings"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
)

// MaxFileSize is the limit for a file of settings, and for a value in one.
const MaxFileSize = 1 << 20

// ReadText returns a file of settings as UTF-8.
func ReadText(path string) (string, error) {
	content, err := config.ReadText(path, MaxFileSize)
	if err != nil {
		return "", err
	}
	if len(content) > MaxFileSize {
		return "", fault.ImportFailed.
			Cause("%s is larger than %d MiB", path, MaxFileSize>>20).
			Cure("check that it is Canal's")
	}
	return strings.ToValidUTF8(content, "\uFFFD"), nil
}
