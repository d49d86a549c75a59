// Prints addresses throughout its own code, each with the calls that Go's runtime finds there.
package main

import (
	"fmt"
	"reflect"
	"runtime"
	"sort"
)

func main() {
	numbers := []int{3, 1, 2}
	sort.Ints(numbers)
	start := reflect.ValueOf(main).Pointer()
	fmt.Printf("%#x\n", start)
	for pc := start - 500000; pc < start+500; pc += 97 {
		if function := runtime.FuncForPC(pc); function != nil && runtime.FuncForPC(pc+32).Entry() == function.Entry() {
			file, line := function.FileLine(pc)
			fmt.Printf("%#x\t%s\t%s\t%d\n", pc, function.Name(), file, line)
		}
	}
}
