package config

import (
	"fmt"
	"os"
	"strings"
)

// givenURL is a server's URL in the flag form. It may be in the environment,
// where other users of the machine cannot read its password.
type givenURL struct {
	text string
	// origin is the flag or the variable that has the text.
	origin   string
	variable string
}

// findURL takes the flag's value if there is one, and else the variable's.
func findURL(flag, value, variable string) givenURL {
	fromEnvironment := os.Getenv(variable)
	if strings.TrimSpace(value) == "" && strings.TrimSpace(fromEnvironment) != "" {
		return givenURL{text: fromEnvironment, origin: variable, variable: variable}
	}
	return givenURL{text: value, origin: flag, variable: variable}
}

func (u givenURL) require() error {
	if strings.TrimSpace(u.text) != "" {
		return nil
	}
	return fmt.Errorf("%s is missing; set %s or %[1]s to mysql://user:password@host:3306,"+
		" or use -c with a configuration file", u.origin, u.variable)
}
