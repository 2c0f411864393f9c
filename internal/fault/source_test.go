package fault

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	modulePath = "github.com/freedoor/freedoor"
	faultPath  = modulePath + "/internal/fault"
)

// sourcePackage is a type-checked package of the program, without its tests.
type sourcePackage struct {
	path string
	// inStream is set for the pipeline, the sinks and all that they import. No other package can stop a stream.
	// It is set for a cutover's checklist too, which is shown in Chinese as a stop is.
	inStream bool
	fileSet  *token.FileSet
	files    []*ast.File
	info     *types.Info
}

func (p sourcePackage) inspect(visit func(ast.Expr) bool) {
	for _, file := range p.files {
		ast.Inspect(file, func(n ast.Node) bool {
			e, ok := n.(ast.Expr)
			return !ok || visit(e)
		})
	}
}

func (p sourcePackage) place(e ast.Expr) string { return p.fileSet.Position(e.Pos()).String() }

func (p sourcePackage) constantText(e ast.Expr) (text string, isConstant bool) {
	value := p.info.Types[e].Value
	if value == nil || value.Kind() != constant.String {
		return "", false
	}
	return constant.StringVal(value), true
}

// isOurs reports whether t is the type of this name in package fault.
func isOurs(t types.Type, name string) bool { return t != nil && t.String() == faultPath+"."+name }

func modulePackages(t *testing.T) []sourcePackage {
	t.Helper()
	packages, err := loadOnce()
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

var loadOnce = sync.OnceValues(func() ([]sourcePackage, error) {
	inStream, err := goList("{{.ImportPath}}", modulePath+"/internal/pipeline/...", modulePath+"/internal/sink/...",
		modulePath+"/internal/ops/readiness")
	if err != nil {
		return nil, err
	}
	const fields = `{{.ImportPath}}|{{.Export}}|{{.Dir}}|{{join .GoFiles "|"}}`
	lines, err := goList(fields, "-export", modulePath+"/cmd/freedoor")
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	fileSet := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(fileSet, "gc", open)}
	var packages []sourcePackage
	for _, line := range lines { // Each package comes after those that it imports.
		listed := strings.Split(line, "|")
		path := listed[0]
		exports[path] = listed[1]
		if !strings.HasPrefix(path, modulePath) {
			continue
		}
		p := sourcePackage{path: path, inStream: slices.Contains(inStream, path), fileSet: fileSet}
		if err := p.check(config, listed[2], listed[3:]); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
})

func (p *sourcePackage) check(config types.Config, dir string, names []string) error {
	for _, name := range names {
		file, err := parser.ParseFile(p.fileSet, filepath.Join(dir, name), nil, 0)
		if err != nil {
			return err
		}
		p.files = append(p.files, file)
	}
	p.info = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}}
	_, err := config.Check(p.path, p.fileSet, p.files, p.info)
	return err
}

// goList returns a line for each package that args name, and for each of their dependencies.
func goList(format string, args ...string) ([]string, error) {
	list := exec.Command("go", append([]string{"list", "-deps", "-f", format}, args...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	return strings.Split(strings.TrimSpace(string(out)), "\n"), err
}
