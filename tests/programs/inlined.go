// Prints addresses throughout its own code, each with the innermost call that Go's runtime finds
// there. It imports nothing else, so that it builds quickly.
package main

import "runtime"

func main() {
	end, _, _, _ := runtime.Caller(0)
	for pc := end - 300000; pc < end; pc += 61 {
		if function := runtime.FuncForPC(pc); function != nil {
			file, line := function.FileLine(pc)
			print(pc, "\t", function.Name(), "\t", file, "\t", line, "\n")
		}
	}
}
