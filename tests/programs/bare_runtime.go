// Stands in for Go's runtime, with only what the linker needs. A program that is linked with it
// does not run, but has a real table of functions in a few kilobytes.
package runtime

type moduledata [80]uintptr

var firstmoduledata moduledata
var lastmoduledatap *moduledata
var buildVersion, modinfo string
var sink int

func leaf(value int) int {
	sink = value
	return sink * 3
}

func middle(value int) int {
	return leaf(value+1) + leaf(sink)
}

//go:noinline
//go:nosplit
func outer(value int) int {
	return middle(value) - middle(sink)
}

//go:nosplit
func main() {
	sink = outer(sink)
}
