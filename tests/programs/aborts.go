// Panics or fails in the way that its argument names.
package main

import (
	"errors"
	"os"
	"sync"
)

var nowhere *int

func main() {
	switch way := os.Args[len(os.Args)-1]; way {
	case "text":
		panic("no level " + way)
	case "error":
		go panic(errors.New("an error"))
		select {}
	case "nil":
		*nowhere = 1
	case "number":
		panic(len(way))
	case "fatal":
		var mutex sync.Mutex
		mutex.Unlock()
	}
}
