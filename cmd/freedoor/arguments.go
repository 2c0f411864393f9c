package main

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

// argumentPassword finds the password in a URL or a DSN, also after --flag=.
var argumentPassword = regexp.MustCompile(`(?s)^(?:[^:]*://)?[^:]*:(.*)@`)

// hidePasswords overwrites the passwords on the process's command line, as the
// mysql client does, so that ps shows them only for the moment of the start.
// os.Args is replaced by a copy, since its strings are the memory that ps reads.
func hidePasswords() {
	for i, shown := range os.Args {
		found := argumentPassword.FindStringSubmatchIndex(shown)
		if i == 0 || found == nil {
			continue
		}
		os.Args[i] = strings.Clone(shown)
		memory := unsafe.Slice(unsafe.StringData(shown), len(shown))
		for at := found[2]; at < found[3]; at++ {
			memory[at] = 'x'
		}
	}
}
