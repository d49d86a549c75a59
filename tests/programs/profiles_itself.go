// Writes Go's own profiles of a fixed amount of work into the current folder.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte
var sink uint64

func mix(value uint64) uint64 { return value*6364136223846793005 + value>>7 }

//go:noinline
func compute(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = mix(value) + 1
	}
	sink = value
}

//go:noinline
func keep() { kept = append(kept, make([]byte, 1<<20)) }

//go:noinline
func discard() {
	for i := 0; i < 3; i++ {
		kept[0] = make([]byte, 2<<20)
	}
	kept[0] = nil
}

// Tries until the waiter has really blocked, which a busy machine may put off.
func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for pprof.Lookup("mutex").Count() == 0 {
		lock.Lock()
		group.Add(1)
		go func() { lock.Lock(); lock.Unlock(); group.Done() }()
		time.Sleep(10 * time.Millisecond)
		lock.Unlock()
		group.Wait()
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("tenant", "blue"), func(context.Context) {
		compute(150_000_000)
	})
	pprof.StopCPUProfile()
	for i := 0; i < 4; i++ {
		keep()
	}
	discard()
	contend()
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block", "mutex", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
